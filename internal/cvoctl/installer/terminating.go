package installer

import (
	"context"
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"cvo.dev/cluster-version-operator/internal/kube"
)

// terminationTimeout is how long the installer waits for an object that is being deleted.
const terminationTimeout = 5 * time.Minute

// waitWhileTerminating waits for an object to go if it is being deleted, as the operator's namespace is for a while
// after an uninstall.
func waitWhileTerminating(ctx context.Context, client *kube.Client, ref kube.Ref, out io.Writer) error {
	live, err := client.Get(ctx, ref)
	if err != nil || !isTerminating(live) {
		return err
	}
	name := ref.Resource.Resource + "/" + ref.Name
	fmt.Fprintf(out, "Waiting for %s, which is being deleted\n", name)
	hasMadeWay := func(ctx context.Context) (bool, error) {
		// A request that fails is tried again.
		live, err := client.Get(ctx, ref)
		return err == nil && !isTerminating(live), nil
	}
	err = wait.PollUntilContextTimeout(ctx, progressInterval, terminationTimeout, false, hasMadeWay)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%s is still being deleted; kubectl describe shows what holds it", name)
	}
	return err
}

func isTerminating(live *kube.Object) bool { return live != nil && live.DeletionTimestamp != nil }
