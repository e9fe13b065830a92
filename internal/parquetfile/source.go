package parquetfile

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/skep-lake/skep/internal/panics"
)

// A local file is read a page at a time, which keeps the bytes in the processor's cache. Anywhere else
// a read costs a round trip, so a row group is fetched ahead in a few large ones.
const (
	localReadSize = 32 << 10

	remoteTailSize = 1 << 20 // a footer with Hudi's bloom filter takes half of it
	remoteGap      = 1 << 20 // unwanted bytes that are cheaper than another read
	remoteReadSize = 8 << 20
	remoteReads    = 8 // in flight at once
	remoteBudget   = 64 << 20
)

// source is the bytes of a file.
type source struct {
	r     io.ReaderAt
	size  int64
	local bool
	tail  []byte // the end of the file, kept from looking for the footer
}

func newSource(r io.ReaderAt, size int64) source {
	s := source{r: r, size: size}
	switch r.(type) {
	case interface{ Fd() uintptr }, *bytes.Reader:
		s.local = true
	}
	return s
}

func (s *source) readTail() ([]byte, error) {
	size := int64(remoteTailSize)
	if s.local {
		size = localReadSize
	}
	tail := make([]byte, min(size, s.size))
	err := s.read(tail, s.size-int64(len(tail)))
	s.tail = tail
	return tail, err
}

// read fills p from a range that lies in the file.
func (s *source) read(p []byte, offset int64) error {
	tailStart := s.size - int64(len(s.tail))
	if before := max(0, tailStart-offset); before < int64(len(p)) {
		copy(p[before:], s.tail[offset+before-tailStart:])
		p = p[:before]
	}
	if len(p) == 0 {
		return nil
	}
	n, err := s.r.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case err == nil || errors.Is(err, io.EOF):
		return corrupt("it ends at byte %d of %d", offset+int64(n), s.size)
	default:
		return err
	}
}

// window moves through a column chunk.
type window struct {
	source    *source
	data      []byte // read and not yet taken, with padding
	next, end int64  // not yet read
	readAhead int
	buf       []byte
}

func (w *window) open(s *source, c *chunk) {
	*w = window{source: s, next: c.start(), end: c.start() + c.CompressedSize, readAhead: localReadSize, buf: w.buf}
}

func (w *window) remaining() int64 { return int64(len(w.data)) + w.end - w.next }

// peek returns the next n bytes, or all that remain. They are valid until the next peek.
func (w *window) peek(n int) ([]byte, error) {
	if have := len(w.data); have < n && w.next < w.end {
		more := int(min(int64(n-have+w.readAhead), w.end-w.next))
		w.buf = padded(w.buf, have+more)
		copy(w.buf, w.data)
		if err := w.source.read(w.buf[have:], w.next); err != nil {
			return nil, err
		}
		w.data = w.buf
		w.next += int64(more)
	}
	return w.data[:min(n, len(w.data))], nil
}

func (w *window) skip(n int) { w.data = w.data[n:] }

// prefetch fills newly opened windows from a remote file, into buf, which it returns. If they hold more
// than the budget it shares that out, and each reads for itself.
func (s *source) prefetch(windows []*window, buf []byte) ([]byte, error) {
	var total int64
	for _, w := range windows {
		total += w.remaining()
	}
	if total > remoteBudget {
		for _, w := range windows {
			w.readAhead = max(remoteGap/4, int(float64(w.remaining())/float64(total)*remoteBudget))
		}
		return buf, nil
	}
	ranges, size := coalesce(windows, remoteBudget-total)
	buf = padded(buf, int(size))
	var reads errgroup.Group
	reads.SetLimit(remoteReads)
	free := buf
	for _, r := range ranges {
		data := free[:r.end-r.start]
		free = free[len(data):]
		for _, w := range r.windows {
			w.data, w.next = data[w.next-r.start:w.end-r.start], w.end
		}
		for at := 0; at < len(data); at += remoteReadSize {
			reads.Go(panics.Caught(func() error { return s.read(data[at:min(at+remoteReadSize, len(data))], r.start+int64(at)) }))
		}
	}
	return buf, reads.Wait()
}

type byteRange struct {
	start, end int64
	windows    []*window
}

// coalesce joins near windows into ranges whose gaps add up to no more than spare, and returns their size.
func coalesce(windows []*window, spare int64) (ranges []byteRange, size int64) {
	slices.SortFunc(windows, func(a, b *window) int { return cmp.Compare(a.next, b.next) })
	for _, w := range windows {
		if len(ranges) == 0 || w.next-ranges[len(ranges)-1].end > min(remoteGap, spare) {
			ranges = append(ranges, byteRange{start: w.next, end: w.next})
		}
		last := &ranges[len(ranges)-1]
		spare -= max(0, w.next-last.end)
		size += max(0, w.end-last.end)
		last.end = max(last.end, w.end)
		last.windows = append(last.windows, w)
	}
	return ranges, size
}
