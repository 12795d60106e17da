package testbed

import (
	"bytes"
	"encoding/json"
	"strings"

	"k8s.io/client-go/kubernetes/scheme"
)

// Revision is one write to etcd.
type Revision struct {
	// Key is the object's path below /registry/, such as configmaps/default/name.
	Key string
	// JSON is the object after the write, or nil if the write deleted it.
	JSON []byte
}

const (
	// markerKey is written by [Bed.Revisions], which then knows where the history that it wants ends.
	markerKey = registryPrefix + "end-of-revisions"
	// protobufMagic begins a value that the API server has stored as protobuf.
	protobufMagic = "k8s\x00"
)

// Revisions returns every write since the sandbox started, in order. It reads them from etcd, because no watch on
// the API could promise that across a restart of the API server.
func (b Bed) Revisions() []Revision {
	b.T.Helper()
	etcd := etcdClient{url: b.EtcdURL}
	markerRevision, err := etcd.put(b.T.Context(), markerKey, nil)
	Must(b.T, err)
	writes, err := etcd.history(b.T.Context(), b.startRevision, markerRevision)
	Must(b.T, err)

	var revisions []Revision
	for _, write := range writes {
		if key := string(write.Key); key != markerKey {
			revision := Revision{Key: strings.TrimPrefix(key, registryPrefix), JSON: storedAsJSON(write.Value)}
			revisions = append(revisions, revision)
		}
	}
	return revisions
}

// RewriteWhileDown kills the API server, replaces text in the value that etcd holds for a [Revision.Key], and starts
// the server again. That can make states which the API would refuse.
func (b Bed) RewriteWhileDown(key, old, replacement string) {
	b.T.Helper()
	var value []byte
	for _, revision := range b.Revisions() {
		if revision.Key == key {
			value = bytes.Replace(revision.JSON, []byte(old), []byte(replacement), 1)
		}
	}
	if value == nil {
		b.T.Fatalf("this test has stored no object at %s", key)
	}
	b.APIServer().Kill()
	_, err := etcdClient{url: b.EtcdURL}.put(b.T.Context(), registryPrefix+key, value)
	Must(b.T, err)
	Must(b.T, b.RestartAPIServer(b.T.Context()))
}

// storedAsJSON converts built-in kinds, which are stored as protobuf. It leaves other values as they are.
func storedAsJSON(value []byte) []byte {
	if !bytes.HasPrefix(value, []byte(protobufMagic)) {
		return value
	}
	obj, _, err := scheme.Codecs.UniversalDeserializer().Decode(value, nil, nil)
	if err != nil {
		return value
	}
	data, err := json.Marshal(obj)
	if err != nil {
		return value
	}
	return data
}
