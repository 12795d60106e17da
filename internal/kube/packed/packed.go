// Package packed stores a large record in one key of a ConfigMap or a Secret, as JSON compressed with gzip.
package packed

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"

	"cvo.dev/cluster-version-operator/pkg/decode"
)

// These bound a record once it is unpacked. Each object of a release takes fewer than ten values.
const (
	maxBytes  = 64 << 20
	maxValues = 1_000_000
)

// Encode returns a record in its stored form.
func Encode(record any) ([]byte, error) {
	var data bytes.Buffer
	writer := gzip.NewWriter(&data)
	encodeErr := json.NewEncoder(writer).Encode(record)
	if err := errors.Join(encodeErr, writer.Close()); err != nil {
		return nil, err
	}
	return data.Bytes(), nil
}

// Decode fills a Go type from what [Encode] has returned.
func Decode(data []byte, into any) error {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	unpacked, err := io.ReadAll(io.LimitReader(reader, maxBytes))
	if err != nil {
		return err
	}
	if _, err := decode.CountValues(unpacked, maxValues); err != nil {
		return err
	}
	return json.Unmarshal(unpacked, into)
}
