// Package flow bounds the time and the memory that slow clients can take from a server.
//
// Each client has a [Stream], which counts what the server holds for it: the request so far, and then the
// reply. All streams of a port share a [Budget]. While that is exceeded, those whose clients have stalled
// are cut off, longest stalled first, and large requests that still do not fit are refused.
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
	// A request up to smallRequest is never refused, and cutting off less than negligible gains nothing.
	smallRequest = 1 << 20
	negligible   = 16 << 10
)

var (
	// ErrBusy refuses a large request.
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
	defer b.nextSweep.Store(now + int64(patience/100))
	wait := patience
	if b.held.Load() > 2*b.limit {
		wait /= 10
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
	for ; len(stalls) > 0 && b.held.Load() > b.limit-b.limit/4; stalls = stalls[1:] {
		stalls[0].cutOff()
	}
}

// A Stream is a link as one goroutine uses it. For each call that is Receive, reads, Work, Hold, writes and Idle.
type Stream struct {
	budget         *Budget
	link           Link
	idleTimeout    time.Duration
	held, received atomic.Int64
	// since is when the server began to wait for the current step, or 0 if it is not waiting.
	since atomic.Int64
	cut   atomic.Bool

	moved                     int
	receiving, hasReadTimeout bool
}

// Receive says that a request has begun to arrive.
func (s *Stream) Receive() {
	s.receiving = true
	s.since.Store(0)
}

// Work says that the request is whole, so that the client is not to blame for the time that follows.
func (s *Stream) Work() {
	s.receiving = false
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
}

func (s *Stream) cutOff() {
	s.cut.Store(true)
	s.release()
	// These fail only on a link that has ended.
	_, _ = s.link.SetReadDeadline(s.budget.start), s.link.SetWriteDeadline(s.budget.start)
}

// await gives the client its time for a step, unless it is in the middle of one.
func (s *Stream) await(setDeadline func(time.Time) error) error {
	if s.since.Load() != 0 && s.moved < step {
		return nil
	}
	now := s.budget.now()
	s.moved = 0
	s.since.Store(now)
	if err := setDeadline(s.budget.start.Add(time.Duration(now) + stallTimeout)); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil // a response that goes to no socket
}

// explain comes after each change of a deadline, which may have undone a cutOff.
func (s *Stream) explain(err error) error {
	if s.cut.Load() {
		return ErrCutOff
	}
	return err
}

func (s *Stream) Read(p []byte) (n int, err error) {
	switch {
	case s.receiving:
		s.hasReadTimeout, err = true, s.await(s.link.SetReadDeadline)
	case s.idleTimeout > 0:
		err = s.link.SetReadDeadline(time.Now().Add(s.idleTimeout))
	case s.hasReadTimeout:
		s.hasReadTimeout, err = false, s.link.SetReadDeadline(time.Time{})
	}
	if err := s.explain(err); err != nil {
		return 0, err
	}
	n, err = s.link.Read(p)
	s.moved += n
	own := s.received.Add(int64(n))
	s.budget.received.Add(int64(n))
	if s.Hold(n); own > smallRequest && s.budget.received.Load() > s.budget.limit {
		s.release() // at once, so that the others need not be refused too
		return 0, ErrBusy
	}
	return n, s.explain(err)
}

func (s *Stream) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		if err = s.explain(s.await(s.link.SetWriteDeadline)); err == nil {
			var n int
			n, err = s.link.Write(p[written:min(written+step, len(p))])
			written, s.moved = written+n, s.moved+n
		}
	}
	return written, s.explain(err)
}
