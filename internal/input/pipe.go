package input

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skep-lake/skep/internal/spill"
)

const (
	// pipeDelay is the longest that a row which has arrived waits for more to fill its block.
	pipeDelay = 50 * time.Millisecond
	pieceSize = 64 << 10
	// A pipe that is stopped is still read for this much waiting, and for more bytes than can be on their way.
	drainWait  = time.Second
	drainBytes = 4 * blockSize
)

// ErrStopped ends the rows of a pipe that was told to stop. See [Input.StopOn].
var ErrStopped = errors.New("the input was stopped")

// pipe is a source that can be read only once, and may block for ever. A goroutine does the
// blocking, and a pass that is not the last spools what it takes, for the next one to replay.
type pipe struct {
	start  func()
	pieces chan []byte
	err    error // why pieces was closed
	closed chan struct{}

	spool   *os.File
	spooled int64
	ended   atomic.Bool // the spool holds all of it
}

func newPipe(open func() (io.ReadCloser, error)) *pipe {
	p := &pipe{pieces: make(chan []byte, blockSize/pieceSize), closed: make(chan struct{})}
	p.start = sync.OnceFunc(func() {
		go func() {
			p.err = p.pump(open)
			close(p.pieces)
		}()
	})
	return p
}

func (p *pipe) pump(open func() (io.ReadCloser, error)) error {
	r, err := open()
	if err != nil {
		return err
	}
	defer r.Close()
	var free []byte
	for err == nil {
		if len(free) < pieceSize/16 {
			free = make([]byte, pieceSize)
		}
		var n int
		n, err = r.Read(free)
		select {
		case p.pieces <- free[:n]:
			free = free[n:]
		case <-p.closed:
			return os.ErrClosed
		}
	}
	return err
}

func (p *pipe) close() error {
	select {
	case <-p.closed:
		return nil
	default:
		close(p.closed)
	}
	if p.spool == nil {
		return nil
	}
	return p.spool.Close()
}

func (p *pipe) keep(piece []byte) (err error) {
	if p.spool == nil {
		if p.spool, err = spill.CreateUnnamed(""); err != nil {
			return err
		}
	}
	n, err := p.spool.Write(piece)
	p.spooled += int64(n)
	return err
}

// pipeReader is one pass over a pipe.
type pipeReader struct {
	ctx  context.Context
	pipe *pipe
	keep bool
	stop <-chan struct{}
	tick func() error // called within pipeDelay of each Read that gave bytes

	offset int64
	piece  []byte
	due    <-chan time.Time
	err    error

	waited  time.Duration // since the stop
	drained int
}

func (r *pipeReader) Read(dst []byte) (n int, err error) {
	for len(r.piece) == 0 && r.offset >= r.pipe.spooled && r.err == nil {
		r.err = r.receive()
	}
	switch {
	case r.offset < r.pipe.spooled:
		n, err = r.pipe.spool.ReadAt(dst[:min(int64(len(dst)), r.pipe.spooled-r.offset)], r.offset)
	case len(r.piece) > 0:
		n = copy(dst, r.piece)
		r.piece = r.piece[n:]
	default:
		return 0, r.err
	}
	r.offset += int64(n)
	if r.due == nil {
		r.due = time.After(pipeDelay)
	}
	return n, err
}

func (r *pipeReader) receive() error {
	if r.pipe.ended.Load() {
		return io.EOF
	}
	r.pipe.start()
	if r.isStopped() {
		return r.drain()
	}
	select {
	case <-r.stop:
		return nil
	case <-r.ctx.Done():
		return r.ctx.Err()
	case <-r.due:
		r.due = nil
		return r.tick()
	case piece, open := <-r.pipe.pieces:
		switch {
		case !open && r.isStopped():
			return r.drain()
		case !open:
			r.pipe.ended.Store(r.keep && errors.Is(r.pipe.err, io.EOF))
			return r.pipe.err
		case r.keep:
			return r.pipe.keep(piece)
		}
		r.piece = piece
		return nil
	}
}

func (r *pipeReader) isStopped() bool {
	select {
	case <-r.stop:
		return true
	default:
		return false
	}
}

// drain takes what the source has sent. It never gives io.EOF, which would make a row of a line that was cut short.
func (r *pipeReader) drain() error {
	began := time.Now()
	select {
	case piece, open := <-r.pipe.pieces:
		r.waited, r.drained = r.waited+time.Since(began), r.drained+len(piece)
		if open && r.drained <= drainBytes {
			r.piece = piece
			return nil
		}
	case <-time.After(drainWait - r.waited):
	}
	return cmp.Or(r.tick(), ErrStopped)
}
