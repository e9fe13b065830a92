package lock

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/skep-lake/skep/internal/storage"
)

const (
	leaseDir = Dir + "/leases"
	// A lease is renewed often, trusted by its holder for a while, and ignored by others well after that.
	renewEvery = 4 * time.Second
	trustFor   = 20 * time.Second
	expiry     = 30 * time.Second
)

// takeLease writes a file under a name of its own, and holds the lock if a listing then shows no other
// live one. Of two rivals at least one sees the other, so it takes no conditional write, only a
// listing that shows finished writes. Ages are by the store's clock.
func takeLease(ctx context.Context, table storage.FS) (Held, error) {
	return poll(ctx, time.Second, func() (Held, error) {
		id := rand.Text()
		held := Renewed(ctx,
			func(ctx context.Context) error { return table.WriteFile(ctx, leaseDir+"/"+id, nil) },
			func(ctx context.Context) error { return table.Remove(ctx, leaseDir+"/"+id) })
		err := table.WriteFile(ctx, leaseDir+"/"+id, nil)
		if err == nil {
			err = checkAlone(ctx, table, id)
		}
		if err != nil {
			held.Release(context.WithoutCancel(ctx))
			return nil, err
		}
		return held, nil
	})
}

func checkAlone(ctx context.Context, table storage.FS, id string) error {
	leases, err := table.List(ctx, leaseDir)
	if err != nil {
		return err
	}
	own := slices.IndexFunc(leases, func(e storage.Entry) bool { return e.Name == id })
	if own < 0 {
		return errors.New("the store does not list a file just written, so it cannot hold a lock")
	}
	for i, other := range leases {
		switch {
		case i == own:
		case leases[own].ModTime.Sub(other.ModTime) < expiry:
			return fmt.Errorf("another writer holds %s/%s: %w", leaseDir, other.Name, fs.ErrExist)
		default:
			_ = table.Remove(ctx, leaseDir+"/"+other.Name) // it is ignored either way
		}
	}
	return nil
}

// Term says how often a claim is renewed, and for how long after that its holder relies on it.
type Term struct{ RenewEvery, TrustFor time.Duration }

type renewed struct {
	Term
	stop    func()
	release func(context.Context) error

	mu   sync.Mutex
	last time.Time // when the last renewal that succeeded began
}

// Renewed keeps a lock on the terms of a lease.
func Renewed(ctx context.Context, renew, release func(context.Context) error) Held {
	return Term{renewEvery, trustFor}.Keep(ctx, renew, release)
}

// Keep keeps alive, until it is released, a claim that has just been made and would else expire.
func (t Term) Keep(ctx context.Context, renew, release func(context.Context) error) Held {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	r := &renewed{Term: t, release: release, last: time.Now(), stop: func() { cancel(); running.Wait() }}
	running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(t.RenewEvery):
			}
			// A claim that may have lapsed is never brought back.
			if began := time.Now(); r.Check(ctx) == nil && renew(ctx) == nil && r.Check(ctx) == nil {
				r.mu.Lock()
				r.last = began
				r.mu.Unlock()
			}
		}
	})
	return r
}

func (r *renewed) Check(context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	// The monotonic clock stands still while a machine sleeps, so ask the wall clock too.
	if max(time.Since(r.last), time.Since(r.last.Round(0))) > r.TrustFor {
		return ErrLost
	}
	return nil
}

func (r *renewed) Release(ctx context.Context) {
	r.stop()
	_ = r.release(ctx) // it expires
}
