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
	isOutOfTheWay := func(ctx context.Context) (bool, error) {
		live, err := client.Get(ctx, ref)
		return live == nil || live.DeletionTimestamp == nil, err
	}
	if done, err := isOutOfTheWay(ctx); done || err != nil {
		return err
	}
	name := ref.Resource.Resource + "/" + ref.Name
	fmt.Fprintf(out, "Waiting for %s, which is being deleted\n", name)
	err := wait.PollUntilContextTimeout(ctx, progressInterval, terminationTimeout, false, isOutOfTheWay)
	if wait.Interrupted(err) {
		return fmt.Errorf("%s is still being deleted; kubectl describe shows what holds it", name)
	}
	return err
}
