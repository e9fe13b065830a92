package parquetfile

import "sync"

const blockSize = 512 << 10

var blocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

// pageStore holds the finished pages of a row group, which cannot be written until its last row is known.
type pageStore struct {
	codec    Codec
	pageSize int

	mu     sync.Mutex // for columns that are encoded side by side
	size   int64
	blocks []*[blockSize]byte
	free   []byte // of the last block
}

func (s *pageStore) add(header, body []byte) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	size := len(header) + len(body)
	s.size += int64(size)
	var page []byte
	switch {
	case size > len(s.free) && size > blockSize/2:
		page = make([]byte, size)
	case size > len(s.free):
		s.blocks = append(s.blocks, blocks.Get().(*[blockSize]byte))
		s.free = s.blocks[len(s.blocks)-1][:]
		fallthrough
	default:
		page, s.free = s.free[:size], s.free[size:]
	}
	copy(page[copy(page, header):], body)
	return page
}

func (s *pageStore) release() {
	for _, block := range s.blocks {
		blocks.Put(block)
	}
	s.size, s.blocks, s.free = 0, nil, nil
}
