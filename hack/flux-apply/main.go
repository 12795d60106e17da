// Command flux-apply applies the manifests on standard input with Flux's engine, as its kustomize-controller does. The
// benchmarks time it beside the operator. It is a module of its own, so that the product does not depend on it.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	"github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// concurrency is the operator's. Flux's own default is 4.
const concurrency = 16

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: flux-apply KUBECONFIG < MANIFESTS")
		os.Exit(2)
	}
	if err := apply(context.Background(), os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func apply(ctx context.Context, kubeconfig string) error {
	objects, err := utils.ReadObjects(os.Stdin)
	if err != nil {
		return err
	}
	if err := normalize.UnstructuredList(objects); err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1 // A negative rate turns the client's limit off, as the operator has it.
	config.WarningHandler = rest.NoWarnings{}
	cluster, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}

	poller := polling.NewStatusPoller(cluster, cluster.RESTMapper(), polling.Options{})
	manager := ssa.NewResourceManager(cluster, poller, ssa.Owner{Field: "flux", Group: "flux.example.com"})
	manager.SetConcurrency(concurrency)
	options := ssa.DefaultApplyOptions()
	// An object whose immutable field has changed is created again, as the operator does with a Job or a binding.
	options.Force = true
	_, err = manager.ApplyAllStaged(ctx, objects, options)
	return err
}
