package sandbox

import (
	"context"
	"os"
)

// These directories are in the control plane's own.
const (
	etcdDataDir     = "etcd"
	etcdSnapshotDir = "etcd-snapshot"
)

// SnapshotEtcd saves all that the cluster holds, in place of any earlier snapshot. The API server restarts.
func (c *ControlPlane) SnapshotEtcd(ctx context.Context) error {
	return c.copyWhileStopped(ctx, etcdDataDir, etcdSnapshotDir)
}

// RestoreEtcd takes the cluster back to the last snapshot, resource versions included. The API server restarts.
func (c *ControlPlane) RestoreEtcd(ctx context.Context) error {
	return c.copyWhileStopped(ctx, etcdSnapshotDir, etcdDataDir)
}

// DiscardSnapshot removes the snapshot, if there is one.
func (c *ControlPlane) DiscardSnapshot() error {
	return os.RemoveAll(c.workspace.path(etcdSnapshotDir))
}

// copyWhileStopped replaces one directory with a copy of another, while etcd and the API server are stopped.
func (c *ControlPlane) copyWhileStopped(ctx context.Context, from, to string) error {
	c.apiServer.Kill()
	// This etcd does not sync its writes, so it needs a clean stop. It ends by the signal, which is no failure.
	_ = c.etcd.Terminate()
	if err := os.RemoveAll(c.workspace.path(to)); err != nil {
		return err
	}
	if err := os.CopyFS(c.workspace.path(to), os.DirFS(c.workspace.path(from))); err != nil {
		return err
	}
	if err := c.spawnEtcd(ctx); err != nil {
		return err
	}
	return c.startAPIServer(ctx)
}
