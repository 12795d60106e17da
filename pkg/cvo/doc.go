// Package cvo is the Cluster Version Operator. It installs a release on a
// cluster, updates to the one that the ClusterVersion asks for, and holds the
// cluster there. [Run] is the whole API.
//
// # The operator
//
// One goroutine decides what the cluster should run, and is the only writer of
// ClusterVersion status. It loads releases in the background. A release is
// accepted by writing it to status.desired, and nothing of it is applied before
// that write has succeeded. So all durable state is in the cluster, and the
// process may be killed at any time.
//
// # The sync worker
//
// A sync worker applies one release. It walks the release's plan once. From the
// moment that the walk reaches an object, that object is held: each change that
// a watch reports puts it on a work queue, where it is compared, repaired and
// checked for health. The walk moves past an object when it first comes out
// well. Waiting, retrying and repairing drift are thus one mechanism, and none
// of them polls.
package cvo
