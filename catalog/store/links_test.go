package store

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/skep-lake/skep/internal/pgserver/pgtest"
	"github.com/skep-lake/skep/internal/proxytest"
)

func enterQueue(tx *Tx) error {
	tx.EnterLockQueue()
	return tx.Flush()
}

// Each case waits out a timeout and computes nothing, so they run together, whatever -parallel says.
func TestSilence(t *testing.T) {
	var cases sync.WaitGroup
	defer cases.Wait()
	run := func(name string, test func(t *testing.T, ctx context.Context, proxy *proxytest.Proxy, far, near *Store)) {
		cases.Go(func() {
			t.Run(name, func(t *testing.T) {
				direct := pgtest.URL(t)
				proxy, url := proxytest.Postgres(t, direct)
				far, near := open(t, url), open(t, direct)
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				test(t, ctx, proxy, far, near)
			})
		})
	}
	run("a lost connection fails its call and frees its locks", func(t *testing.T, ctx context.Context, proxy *proxytest.Proxy, far, near *Store) {
		err := far.Update(ctx, func(tx *Tx) error {
			tx.holdFast()
			check(t, enterQueue(tx))
			proxy.BlackHole()
			proxy.Heal()
			return nil
		})
		if !errors.Is(err, errLinkLost) {
			t.Errorf("got %v", err)
		}
		check(t, far.Ready(ctx))
		check(t, near.Update(ctx, enterQueue))
	})
	run("a server that is cut off holds up no other", func(t *testing.T, ctx context.Context, proxy *proxytest.Proxy, far, near *Store) {
		err := far.Update(ctx, func(tx *Tx) error {
			check(t, enterQueue(tx))
			proxy.BlackHole()
			check(t, near.Update(ctx, enterQueue))
			return nil
		})
		if err == nil {
			t.Error("its commit was acknowledged")
		}
	})
	run("work on files stops when its lock is lost", func(t *testing.T, ctx context.Context, proxy *proxytest.Proxy, far, _ *Store) {
		var id int64
		check(t, far.Update(ctx, func(tx *Tx) error {
			id = tx.WorkOnCommit([]byte("work"))
			return nil
		}))
		err := far.FinishWork(ctx, id, func(work context.Context, _ []byte) error {
			proxy.Cut()
			<-work.Done()
			return work.Err()
		})
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
	run("a busy transaction and one that waits for it both last", func(t *testing.T, ctx context.Context, _ *proxytest.Proxy, far, near *Store) {
		waited := make(chan error, 1)
		check(t, far.Update(ctx, func(tx *Tx) error {
			check(t, enterQueue(tx))
			go func() { waited <- near.Update(ctx, enterQueue) }()
			time.Sleep(11 * time.Second)
			return nil
		}))
		check(t, <-waited)
	})
}
