package testbed

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

const (
	// registryPrefix begins the key of every object in etcd, and registryEnd is the first key after all of those.
	registryPrefix = "/registry/"
	registryEnd    = "/registry0"
)

// These are the parts that tests use of the messages of etcd's JSON gateway.
type (
	etcdRequest struct {
		Key           []byte `json:"key"`
		RangeEnd      []byte `json:"range_end,omitempty"`
		Value         []byte `json:"value,omitempty"`
		KeysOnly      bool   `json:"keys_only,omitempty"`
		StartRevision int64  `json:"start_revision,omitempty"`
		Fragment      bool   `json:"fragment,omitempty"`
	}
	etcdResponse struct {
		Header struct {
			Revision int64 `json:"revision,string"`
		} `json:"header"`
		Entries []etcdEntry `json:"kvs"`
	}
	etcdWatchResponse struct {
		Result struct {
			Events []struct {
				Entry etcdEntry `json:"kv"`
			} `json:"events"`
		} `json:"result"`
	}
	etcdEntry struct {
		Key   []byte `json:"key"`
		Value []byte `json:"value"`
		// Revision is that of the write that made the entry.
		Revision int64 `json:"mod_revision,string"`
	}
)

// etcdClient reads and writes the API server's objects behind its back.
type etcdClient struct{ url string }

// put stores a value, and returns the revision of that write.
func (e etcdClient) put(ctx context.Context, key string, value []byte) (revision int64, _ error) {
	response, err := e.call(ctx, "kv/put", etcdRequest{Key: []byte(key), Value: value})
	return response.Header.Revision, err
}

func (e etcdClient) delete(ctx context.Context, key string) error {
	_, err := e.call(ctx, "kv/deleterange", etcdRequest{Key: []byte(key)})
	return err
}

// list returns the entry of every object.
func (e etcdClient) list(ctx context.Context) (etcdResponse, error) {
	return e.call(ctx, "kv/range", allObjects())
}

// listKeys is list without the values.
func (e etcdClient) listKeys(ctx context.Context) (etcdResponse, error) {
	request := allObjects()
	request.KeysOnly = true
	return e.call(ctx, "kv/range", request)
}

// history returns the writes of objects that are later than the revision after, and earlier than the revision before.
// The latter must itself be a write of an object. The entry of a deletion has no value.
func (e etcdClient) history(ctx context.Context, after, before int64) ([]etcdEntry, error) {
	watch := allObjects()
	watch.StartRevision = after + 1
	watch.Fragment = true
	stream, err := e.post(ctx, "watch", map[string]etcdRequest{"create_request": watch})
	if err != nil {
		return nil, err
	}
	defer stream.Close()

	decoder := json.NewDecoder(stream)
	var writes []etcdEntry
	for {
		var response etcdWatchResponse
		if err := decoder.Decode(&response); err != nil {
			return nil, fmt.Errorf("watching etcd: %w", err)
		}
		for _, event := range response.Result.Events {
			if event.Entry.Revision == before {
				return writes, nil
			}
			writes = append(writes, event.Entry)
		}
	}
}

func allObjects() etcdRequest {
	return etcdRequest{Key: []byte(registryPrefix), RangeEnd: []byte(registryEnd)}
}

// call calls a method of the gateway that has one response.
func (e etcdClient) call(ctx context.Context, method string, request etcdRequest) (etcdResponse, error) {
	body, err := e.post(ctx, method, request)
	if err != nil {
		return etcdResponse{}, err
	}
	defer body.Close()
	var response etcdResponse
	err = json.NewDecoder(body).Decode(&response)
	return response, err
}

// post sends a message to a method of the gateway, and returns the body of the response for the caller to close.
func (e etcdClient) post(ctx context.Context, method string, message any) (io.ReadCloser, error) {
	data, err := json.Marshal(message)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url+"/v3/"+method, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		return nil, fmt.Errorf("etcd answered %s with %s", method, response.Status)
	}
	return response.Body, nil
}
