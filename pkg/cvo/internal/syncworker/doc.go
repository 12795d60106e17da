// Package syncworker takes a cluster to the accepted release, and then holds it there.
//
// A [Supervisor] is the way in. It runs one worker at a time, and replaces it when the release, its settings or
// the choice of manifests changes. A worker joins three parts. Each owns its state, and none can reach another's:
//
//	          step to begin                        write, delete, read
//	walker ─────────────────► holder ── syncer ───────────────────────► API server
//	   │   ◄───────────────── (queue) ◄─────────────────────────────────┘
//	   │        syncResult                      watch events
//	   └─ progress.Report ──► the operator, and the pruner
//
// # The walk
//
// The plan is a graph of steps, one for each manifest. The walker goes through it once. It hands each step to the
// holder when the steps before it have passed, and a step passes when its object first comes back with no problem that
// blocks others. The rules for that, for a pause, and for when the release is complete are in walk.go, which does no
// I/O.
//
// # The objects held
//
// From the moment that the walk reaches an object, the holder (holder.go) keeps it at its manifest. Every change that
// a watch reports puts the object on a work queue, and the syncer (sync.go) then looks at it: it applies the manifest
// if it has not yet, compares the object with what it applied, and checks its health. The first apply, a retry, a wait
// and a repair are thus the same code, and none of them polls. What an object needs is decided in package change, and
// whether it is healthy in package health. Only for an object that stays unready are its pods read (diagnosis.go).
//
// # Hooks
//
// A step that runs a component's hooks does not go to the holder, because a hook is not held. The hook runner
// (hooks.go) has package hook advance the step until it is done, and reports to the walker as the holder does.
//
// # Rollback
//
// A rollback is the same walk through another plan. rollback.go lets it go on past an object that stays unready, and
// irreversible.go has an update wait until a step that cannot be rolled back has been recorded.
//
// # Drift
//
// Drift is a difference between an object and what was applied. drift.go finds and repairs it, and backoff.go slows
// the repairs down when another client keeps undoing them.
//
// # Restarts
//
// An apply leaves a receipt, which the receipt keeper (receiptkeeper.go) stores when the release is complete and when
// the process ends. The next process resumes from those that still fit (resume.go), and so writes only what has changed.
//
// # Pruning
//
// The pruner (pruner.go) records which objects the release has, and once the release is complete deletes those that
// only earlier releases had, if the admin has asked for that.
package syncworker
