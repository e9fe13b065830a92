// Package lists applies a function to each element of a slice, in turn or concurrently.
package lists

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/skep-lake/skep/internal/panics"
)

// Map returns what convert makes of each input. It never returns nil.
func Map[In, Out any](inputs []In, convert func(In) Out) []Out {
	outputs := make([]Out, len(inputs))
	for i, input := range inputs {
		outputs[i] = convert(input)
	}
	return outputs
}

// MapAtOnce is Map with up to limit calls at a time. The first error or panic ends their context, and
// no more begin.
func MapAtOnce[In, Out any](ctx context.Context, limit int, inputs []In, do func(context.Context, In) (Out, error)) ([]Out, error) {
	outputs := make([]Out, len(inputs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for i, input := range inputs {
		group.Go(func() (err error) {
			defer panics.Catch(&err)
			if err = ctx.Err(); err == nil {
				outputs[i], err = do(ctx, input)
			}
			return err
		})
	}
	return outputs, group.Wait()
}

// DoAtOnce is MapAtOnce for a function without a result.
func DoAtOnce[In any](ctx context.Context, limit int, inputs []In, do func(context.Context, In) error) error {
	_, err := MapAtOnce(ctx, limit, inputs, func(ctx context.Context, input In) (struct{}, error) { return struct{}{}, do(ctx, input) })
	return err
}
