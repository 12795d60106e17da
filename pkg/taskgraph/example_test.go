package taskgraph_test

import (
	"context"
	"errors"
	"fmt"

	"cvo.dev/cluster-version-operator/pkg/taskgraph"
)

func Example() {
	var g taskgraph.Graph[string]
	network := g.Add("network")
	storage := g.Add("storage", network)
	g.Add("dns", network)
	g.Add("registry", storage)

	err := g.Run(context.Background(), 1, func(_ context.Context, name string) error {
		if name == "storage" {
			return errors.New("storage is full")
		}
		fmt.Println("done:", name)
		return nil
	})
	fmt.Println("error:", err)
	// Output:
	// done: network
	// done: dns
	// error: storage is full
}
