package flow

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

const mib = 1 << 20

// open returns a stream whose client does as it is told, and then stays.
func open(t *testing.T, b *Budget, client func(net.Conn)) *Stream {
	near, far := net.Pipe()
	stream := b.Open(near, 0)
	t.Cleanup(func() {
		stream.Close()
		near.Close()
		time.Sleep(time.Hour)
	})
	go client(far)
	return stream
}

func sends(n int) func(net.Conn) {
	return func(c net.Conn) {
		for ; n > 0; n -= mib {
			_, _ = c.Write(make([]byte, min(n, mib)))
		}
	}
}

func inBackground(work func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- work() }()
	return result
}

func receive(s *Stream, n int64) error {
	s.Receive()
	defer s.Work()
	_, err := io.CopyN(io.Discard, s, n)
	return err
}

func reply(s *Stream, n int) error {
	s.Hold(n)
	defer s.Idle(0)
	_, err := s.Write(make([]byte, n))
	return err
}

func expect(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func TestOnlyATrickleWithinACallTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(100 * mib)
		paced := func(n int) func(net.Conn) {
			return func(c net.Conn) {
				for range 10 {
					time.Sleep(time.Minute)
					_, _ = c.Write(make([]byte, n))
				}
			}
		}
		expect(t, "a trickle", receive(open(t, b, paced(1)), 10), os.ErrDeadlineExceeded)
		expect(t, "a slow client", receive(open(t, b, paced(step)), 10*step), nil)
		idler := open(t, b, func(c net.Conn) { sends(1)(c); time.Sleep(time.Hour); sends(1)(c) })
		expect(t, "a call", receive(idler, 1), nil)
		idler.Idle(0)
		_, err := idler.Read(make([]byte, 1))
		expect(t, "an idle client", err, nil)
	})
}

func TestTheLongestStalledMakesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(12 * mib)
		keeper, working := open(t, b, sends(0)), open(t, b, sends(0))
		working.Hold(mib)
		keeper.Idle(5 * mib)
		kept := inBackground(func() error { _, err := keeper.Read(make([]byte, 1)); return err })
		time.Sleep(time.Second)
		later := open(t, b, func(c net.Conn) { time.Sleep(time.Minute); _, _ = io.Copy(io.Discard, c) })
		replied := inBackground(func() error { return reply(later, 4*mib) })
		time.Sleep(2 * patience)
		working.Hold(3 * mib)
		expect(t, "the first to stall", <-kept, ErrCutOff)
		expect(t, "the second", <-replied, nil)
	})
}

func TestLargeRequestsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(8 * mib)
		staller := open(t, b, sends(5*mib))
		stalled := inBackground(func() error { return receive(staller, 6*mib) })
		synctest.Wait()
		var results []<-chan error
		for range 5 {
			s := open(t, b, sends(6*mib))
			results = append(results, inBackground(func() error {
				defer s.Idle(0)
				return receive(s, 6*mib)
			}))
		}
		expect(t, "a stalled request", <-stalled, ErrCutOff)
		for _, result := range results {
			expect(t, "a request in its turn", <-result, nil)
		}

		expect(t, "a request that is then worked on for long", receive(open(t, b, sends(6*mib)), 6*mib), nil)
		expect(t, "a small request", receive(open(t, b, sends(mib)), mib), nil)
		expect(t, "a large request", receive(open(t, b, sends(2*mib)), 2*mib), ErrBusy)
	})
}
