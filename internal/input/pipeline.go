package input

import (
	"context"
	"errors"
	"iter"
	"runtime"
	"sync"
)

// maxWorkers is where the goroutine that cuts blocks stops keeping up.
const maxWorkers = 8

// outcome is what became of one block, or else marks the end of a source.
type outcome struct {
	rows    Rows
	seen    *guess // what the block shows of its columns, if it was asked
	records int
	source  *source
	isEnd   bool
}

// job is the work on one block.
type job func() (outcome, error)

// pipeline cuts sources into blocks, runs the job that plan makes of each in parallel, and yields the
// outcomes in order until the first error. With errDeclared, plan ends the source after that job.
func pipeline(ctx context.Context, sources []*source, p pass, plan func(context.Context, block) (job, error)) iter.Seq2[outcome, error] {
	return func(yield func(outcome, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		pending := make(chan job, min(runtime.GOMAXPROCS(0), maxWorkers))
		go func() {
			defer close(pending)
			for _, s := range sources {
				p.emit = func(b block) error {
					work, err := plan(ctx, b)
					pending <- start(s, work)
					return errors.Join(err, ctx.Err())
				}
				if err := s.scan(ctx, p); err != nil && !errors.Is(err, errDeclared) {
					pending <- func() (outcome, error) { return outcome{}, err }
					return
				}
				pending <- func() (outcome, error) { return outcome{source: s, isEnd: true}, nil }
			}
		}()
		defer func() {
			cancel()
			for work := range pending {
				_, _ = work() // nothing may still read a source when the caller closes it
			}
		}()
		for work := range pending {
			if result, err := work(); !yield(result, err) || err != nil {
				return
			}
		}
	}
}

// start runs a job, and returns one that waits for it.
func start(s *source, work job) job {
	wait := sync.OnceValues(func() (outcome, error) {
		result, err := work()
		result.source = s
		return result, err
	})
	go wait() //nolint:errcheck // it is called again for the error
	return wait
}
