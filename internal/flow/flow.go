// Package flow bounds the time and the memory that slow clients can take from a server.
//
// Each client has a [Stream], which counts what the server holds for it: the request so far, and then the
// reply. All streams of a port share a [Budget]. While that is exceeded, those whose clients have stalled
// are cut off, longest stalled first. Requests may take half of it; past that, large ones go on one at a time.
package flow

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A client has stalled while it fails to move a step of bytes, so a trickle does not count as progress.
	step = 256 << 10
	// stallTimeout is how long it may do so, and patience how long while memory is short.
	stallTimeout = 2 * time.Minute
	patience     = time.Second
	// maxQueued is how long a large request may wait for its turn.
	maxQueued = 30 * time.Second
	// A request up to smallRequest never waits, and cutting off less than negligible gains nothing.
	smallRequest = 1 << 20
	negligible   = 16 << 10

	sweepInterval = 10 * time.Millisecond
)

var (
	// ErrBusy refuses a large request that has waited too long.
	ErrBusy = errors.New("the server is receiving too many large requests at once; try again")
	// ErrCutOff ends a stream whose client stalled while memory was short.
	ErrCutOff = errors.New("the client has stalled, and others need the memory that it holds")
)

// A Link is a socket, or one HTTP exchange.
type Link interface {
	io.ReadWriter
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
}

// A Budget is the memory for the requests and replies in progress on one port.
type Budget struct {
	limit int64
	start time.Time
	// received is the part of held that is requests.
	held, received atomic.Int64
	nextSweep      atomic.Int64
	// overdrawn is the one request that may go past the limit, so that half-read ones cannot all wait for each other.
	overdrawn atomic.Pointer[Stream]

	mu      sync.Mutex
	streams map[*Stream]struct{}
}

// NewBudget returns a budget of limit bytes.
func NewBudget(limit int64) *Budget {
	return &Budget{limit: limit, start: time.Now().Add(-1), streams: map[*Stream]struct{}{}}
}

// now is never 0.
func (b *Budget) now() int64 { return int64(time.Since(b.start)) }

// Open returns a stream that is between calls, and must be closed. There it may idle for idleTimeout, or
// for ever if that is 0.
func (b *Budget) Open(link Link, idleTimeout time.Duration) *Stream {
	s := &Stream{budget: b, link: link, idleTimeout: idleTimeout}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.streams[s] = struct{}{}
	return s
}

func (b *Budget) sweep() {
	now, due := b.now(), b.nextSweep.Load()
	if now < due {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.nextSweep.Load() != due {
		return
	}
	defer b.nextSweep.Store(now + int64(sweepInterval))
	wait := patience
	if b.held.Load() > 2*b.limit {
		wait /= 4
	}
	type stall struct {
		*Stream
		since int64
	}
	var stalls []stall
	for s := range b.streams {
		if since := s.since.Load(); since != 0 && now-since >= int64(wait) && s.held.Load() > negligible {
			stalls = append(stalls, stall{s, since})
		}
	}
	slices.SortFunc(stalls, func(a, b stall) int { return cmp.Compare(a.since, b.since) })
	// Some room is made ahead, for the rest of the request that asks.
	target := b.limit - b.limit/4
	for _, s := range stalls {
		if b.held.Load() > target || b.received.Load() > target/2 && s.received.Load() > negligible {
			s.cutOff()
		}
	}
}

// A Stream is a link as one goroutine uses it. For each call that is Receive, reads, Work, Hold, writes and Idle.
type Stream struct {
	budget         *Budget
	link           Link
	idleTimeout    time.Duration
	held, received atomic.Int64
	// since is 0 unless the server is waiting for the client, and then is now less the time waited.
	since atomic.Int64
	cut   atomic.Bool

	// moved and waited are the bytes and the time spent on the current step.
	moved                     int
	waited                    time.Duration
	receiving, hasReadTimeout bool
}

// Receive says that a request has begun to arrive.
func (s *Stream) Receive() {
	s.Work()
	s.receiving = true
}

// Work says that the request is whole, so that the client is not to blame for the time that follows.
func (s *Stream) Work() {
	s.receiving, s.moved, s.waited = false, 0, 0
	s.since.Store(0)
}

// Hold counts n bytes more, until Idle.
func (s *Stream) Hold(n int) {
	s.held.Add(int64(n))
	if s.budget.held.Add(int64(n)) > s.budget.limit {
		s.budget.sweep()
	}
}

// Idle ends a call. The server goes on holding kept bytes for the client, such as rows yet to be fetched.
func (s *Stream) Idle(kept int) {
	s.Work()
	if s.release(); kept > 0 {
		s.since.Store(s.budget.now())
		s.Hold(kept)
	}
}

// Close leaves the budget. It does not close the link.
func (s *Stream) Close() {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	delete(s.budget.streams, s)
	s.release()
}

func (s *Stream) release() {
	s.budget.held.Add(-s.held.Swap(0))
	s.budget.received.Add(-s.received.Swap(0))
	s.budget.overdrawn.CompareAndSwap(s, nil)
}

func (s *Stream) cutOff() {
	s.cut.Store(true)
	s.release()
	// These fail only on a link that has ended.
	_, _ = s.link.SetReadDeadline(s.budget.start), s.link.SetWriteDeadline(s.budget.start)
}

// transfer reads or writes in the time that is left for the current step.
func (s *Stream) transfer(p []byte, move func([]byte) (int, error), setDeadline func(time.Time) error) (int, error) {
	since := s.budget.now() - int64(s.waited)
	err := setDeadline(s.budget.start.Add(time.Duration(since) + stallTimeout))
	if errors.Is(err, errors.ErrUnsupported) {
		err = nil // a response that goes to no socket
	}
	if err := s.explain(err); err != nil {
		return 0, err
	}
	s.since.Store(since)
	n, err := move(p)
	s.since.Store(0)
	if s.moved += n; s.moved >= step {
		s.moved, s.waited = 0, 0
	} else {
		s.waited = time.Duration(s.budget.now() - since)
	}
	return n, s.explain(err)
}

// awaitRoom holds a large request back while requests have more than their half of the budget.
func (s *Stream) awaitRoom() error {
	b := s.budget
	for queued := time.Duration(0); s.received.Load() > smallRequest && b.received.Load() > b.limit/2; queued += sweepInterval {
		if b.sweep(); b.overdrawn.Load() == s || b.overdrawn.CompareAndSwap(nil, s) {
			break
		}
		if queued >= maxQueued {
			return ErrBusy
		}
		time.Sleep(sweepInterval)
	}
	return nil
}

// explain comes after each change of a deadline, which may have undone a cutOff.
func (s *Stream) explain(err error) error {
	if s.cut.Load() {
		return ErrCutOff
	}
	return err
}

func (s *Stream) Read(p []byte) (n int, err error) {
	if !s.receiving {
		n, err = s.readIdle(p)
	} else if err = s.awaitRoom(); err == nil {
		s.hasReadTimeout = true
		n, err = s.transfer(p, s.link.Read, s.link.SetReadDeadline)
	}
	s.received.Add(int64(n))
	s.budget.received.Add(int64(n))
	s.Hold(n)
	return n, err
}

func (s *Stream) readIdle(p []byte) (n int, err error) {
	if s.idleTimeout > 0 {
		err = s.link.SetReadDeadline(time.Now().Add(s.idleTimeout))
	} else if s.hasReadTimeout {
		s.hasReadTimeout, err = false, s.link.SetReadDeadline(time.Time{})
	}
	if err = s.explain(err); err == nil {
		n, err = s.link.Read(p)
	}
	return n, s.explain(err)
}

func (s *Stream) Write(p []byte) (written int, err error) {
	var n int
	for ; written < len(p) && err == nil; written += n {
		n, err = s.transfer(p[written:min(written+step, len(p))], s.link.Write, s.link.SetWriteDeadline)
	}
	return written, err
}
