package taskgraph

import (
	"context"
	"errors"
)

// Run calls do once for each task whose prerequisites all succeeded, with at
// most limit calls at a time. A limit below one means no limit, which suits
// tasks that spend their time waiting.
//
// A task that fails keeps only the tasks that depend on it from starting. Once
// ctx ends, no more tasks start. Either way, Run returns only after every call
// has returned.
//
// The result is nil only if every task succeeded and ctx has not ended.
// Otherwise it joins the tasks' errors, in the order of their IDs, and the
// cause of ctx.
func (g *Graph[T]) Run(ctx context.Context, limit int, do func(context.Context, T) error) error {
	var ready []ID
	unmet := make([]int, len(g.nodes))
	for id, n := range g.nodes {
		if unmet[id] = len(n.prerequisites); unmet[id] == 0 {
			ready = append(ready, ID(id))
		}
	}

	errs := make([]error, len(g.nodes))
	finished := make(chan ID)
	for running := 0; ; running-- {
		for len(ready) > 0 && (limit < 1 || running < limit) && ctx.Err() == nil {
			id := ready[0]
			ready = ready[1:]
			running++
			go func() {
				errs[id] = do(ctx, g.nodes[id].task)
				finished <- id
			}()
		}
		if running == 0 {
			return errors.Join(append(errs, context.Cause(ctx))...)
		}

		id := <-finished
		if errs[id] != nil {
			continue
		}
		for _, next := range g.nodes[id].dependents {
			if unmet[next]--; unmet[next] == 0 {
				ready = append(ready, next)
			}
		}
	}
}
