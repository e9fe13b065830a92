//go:build soak

package soak

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skep-lake/skep/catalog"
)

const (
	changers, lockers = 6, 3
	// pace is the mean pause between a client's turns.
	pace        = 30 * time.Millisecond
	callTimeout = 2 * time.Second
	// Few names in use make clients meet.
	slots = 3
)

// load is a mix of clients, each of which sends every call to a replica of its choice.
type load struct {
	history
	t        *testing.T
	replicas []client
	// firstEvent is the id of the last event before the load.
	firstEvent int64
	// A name is given up after a drop with an unknown outcome, so that its event can be told.
	generations                       [3][slots]atomic.Int64
	values, changed, granted, renames atomic.Int64
	cancel                            context.CancelFunc
	running                           sync.WaitGroup
}

func startLoad(t *testing.T, replicas []client) *load {
	fill(t, replicas[0])
	l := &load{t: t, replicas: replicas}
	l.makeRenamed()
	l.firstEvent, l.began = must(replicas[0].LastEventID(t.Context()))(t), time.Now()
	var ctx context.Context
	ctx, l.cancel = context.WithCancel(t.Context())
	t.Cleanup(l.stop)
	turns := slices.Repeat([]func(context.Context, *rand.Rand){l.useCollection}, changers)
	for i := range lockers {
		turns = append(turns, func(ctx context.Context, r *rand.Rand) { l.useLock(ctx, r, strconv.Itoa(i)) })
	}
	turns = append(turns, l.rename, func(ctx context.Context, r *rand.Rand) { _, _ = l.poll(ctx, l.any(r)) })
	for i, turn := range turns {
		r := rand.New(rand.NewPCG(*seed, uint64(i)))
		l.running.Go(func() {
			for pause(ctx, r) {
				turn(ctx, r)
			}
		})
	}
	return l
}

func (l *load) stop() {
	l.cancel()
	l.running.Wait()
}

func pause(ctx context.Context, r *rand.Rand) (goOn bool) {
	time.Sleep(time.Duration(r.Int64N(int64(2 * pace))))
	return ctx.Err() == nil
}

func (l *load) any(r *rand.Rand) client { return l.replicas[r.IntN(len(l.replicas))] }

func timed[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return call(ctx)
}

func outcomeOf(err error) outcome {
	for _, kind := range []catalog.Kind{catalog.ErrAlreadyExists, catalog.ErrNotFound, catalog.ErrInvalidOperation, catalog.ErrConflict} {
		if errors.Is(err, kind) {
			return refused
		}
	}
	if err != nil {
		return unknown
	}
	return done
}

func (l *load) newValue() string { return fmt.Sprintf("value%d_", l.values.Add(1)) }

func (l *load) name(kind, slot int) string {
	return fmt.Sprintf("%s_%d_%d", collections[kind].name, slot, l.generations[kind][slot].Load())
}

// useCollection reads, so that a replica has something to remember, may change an entry through any
// replica, and reads the same way again.
func (l *load) useCollection(ctx context.Context, r *rand.Rand) {
	kind, slot, reader := r.IntN(len(collections)), r.IntN(slots), l.any(r)
	c := collections[kind]
	var names []string
	for i := range slots {
		names = append(names, l.name(kind, (slot+i)%slots))
	}
	way := c.reads[r.IntN(len(c.reads))]
	var found entries
	for range 1 + r.IntN(4) {
		var err error
		if found, err = l.read(ctx, reader, c, way, names); err != nil {
			break
		}
	}
	o := op{collection: c.name, verb: []verb{create, alter, swap, drop}[r.IntN(4)], name: names[0], expected: found[names[0]]}
	if change := c.changes[o.verb]; change != nil && (o.verb != swap || o.expected != "") {
		if o.verb != drop {
			o.value = l.newValue()
		}
		o.start = l.now()
		o.outcome, _ = timed(ctx, func(ctx context.Context) (outcome, error) { return outcomeOf(change(ctx, l.any(r), o)), nil })
		o.end = l.now()
		if l.add(o); o.outcome == done {
			l.changed.Add(1)
		} else if o.outcome == unknown && o.verb == drop {
			l.generations[kind][slot].Add(1)
		}
	}
	if _, err := l.read(ctx, reader, c, way, names); err != nil {
		time.Sleep(5 * pace)
	}
}

func (l *load) read(ctx context.Context, replica client, c collection, way reading, names []string) (entries, error) {
	o := op{collection: c.name, verb: read, only: way.only(names), namesOnly: way.namesOnly, outcome: done, start: l.now()}
	found, err := timed(ctx, func(ctx context.Context) (entries, error) { return way.run(ctx, replica, o.only) })
	if o.end = l.now(); err != nil {
		if outcomeOf(err) == refused {
			l.t.Errorf("a read of %s was refused: %v", c.name, err)
		}
		return nil, err
	}
	for _, name := range fillers {
		if _, ok := found[name]; !ok && len(o.only) != 1 {
			l.t.Errorf("a read of %s lacks %s", c.name, name)
		}
	}
	o.found = maps.Clone(found)
	maps.DeleteFunc(o.found, func(name, _ string) bool { return !namePattern.MatchString(name) })
	if len(o.only) > slots {
		o.only = slices.Clone(o.only[:slots])
	}
	l.add(o)
	return o.found, nil
}

var lockTarget = catalog.LockTarget{Database: "locked", Table: "t"}

func lockRequest(target catalog.LockTarget, agent string) catalog.LockRequest {
	return catalog.LockRequest{Agent: agent, Components: []catalog.LockComponent{{Type: catalog.LockExclusive, Target: target}}}
}

// useLock releases what the agent has left behind, takes the lock, and holds it for a while.
func (l *load) useLock(ctx context.Context, r *rand.Rand, agent string) {
	lock, err := timed(ctx, func(ctx context.Context) (catalog.Lock, error) {
		locks, err := l.any(r).Locks(ctx, lockTarget)
		for _, left := range locks {
			if left.Agent == agent && err == nil {
				err = l.any(r).Unlock(ctx, left.ID)
			}
		}
		if err != nil {
			return catalog.Lock{}, err
		}
		return l.any(r).Lock(ctx, lockRequest(lockTarget, agent))
	})
	for tries := 0; err == nil && !lock.Acquired && tries < 20 && pause(ctx, r); tries++ {
		lock.Acquired, err = timed(ctx, func(ctx context.Context) (bool, error) { return l.any(r).CheckLock(ctx, lock.ID) })
	}
	if err == nil && lock.Acquired {
		note := func(v verb) {
			id, now := strconv.FormatInt(lock.ID, 10), l.now()
			l.add(op{collection: "the lock", verb: v, value: id, expected: id, outcome: done, start: now, end: now})
		}
		note(acquire)
		l.granted.Add(1)
		pause(ctx, r)
		_, err = timed(ctx, func(ctx context.Context) (bool, error) { return true, l.any(r).Heartbeat(ctx, lock.ID) })
		note(release)
	}
	if errors.Is(err, catalog.ErrNoSuchLock) {
		l.t.Errorf("lock %d was acknowledged, and is lost", lock.ID)
	}
}

// poll is called by one goroutine at a time.
func (l *load) poll(ctx context.Context, replica client) (found int, err error) {
	after := l.firstEvent
	if len(l.events) > 0 {
		after = l.events[len(l.events)-1].ID
	}
	events, err := timed(ctx, func(ctx context.Context) ([]catalog.Event, error) { return replica.Events(ctx, after, 200) })
	for _, e := range events {
		l.events = append(l.events, sighting{e, l.now()})
	}
	return len(events), err
}

// finish stops the load, reads everything through each replica, and checks the history.
func (l *load) finish() {
	t := l.t
	l.stop()
	l.checkRenamed()
	for _, replica := range l.replicas {
		for kind, c := range collections {
			for _, way := range c.reads {
				eventually(t, "a last read", func(ctx context.Context) error {
					_, err := l.read(ctx, replica, c, way, []string{l.name(kind, 0), l.name(kind, 1), l.name(kind, 2)})
					return err
				})
			}
		}
	}
	eventually(t, "the last events", func(ctx context.Context) error {
		if found, err := l.poll(ctx, l.replicas[0]); err != nil || found > 0 {
			return errors.Join(errors.New("there may be more"), err)
		}
		return nil
	})
	// An event that was seen must also have outlasted each crash.
	for page := range slices.Chunk(l.events, 500) {
		again := must(l.replicas[0].Events(t.Context(), page[0].ID-1, int32(len(page))))(t)
		if !slices.EqualFunc(page, again, func(a sighting, b catalog.Event) bool { return a.ID == b.ID && a.Message == b.Message }) {
			t.Errorf("the events from %d on have changed since they were polled", page[0].ID)
		}
	}
	check(t, l.check(l.firstEvent))
	counts := map[outcome]int{}
	for _, o := range l.ops {
		counts[o.outcome]++
	}
	t.Logf("seed %d, %v: %d calls checked, with %d changes made, %d refused and %d of unknown outcome; %d grants of the lock; %d renames; %d events",
		*seed, l.now().Round(time.Second), len(l.ops), l.changed.Load(), counts[refused], counts[unknown], l.granted.Load(), l.renames.Load(), len(l.events))
}
