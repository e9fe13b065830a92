package input

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skep-lake/skep/catalog/batch"
)

// jsonSplitter cuts JSON into blocks of valid records: the values at the top, or the elements of
// arrays there.
type jsonSplitter struct {
	source *source
	pass   pass
	text   io.Reader

	pending []byte // read and not yet emitted
	offset  int64  // of the first pending byte
	line    int
	records []batch.Span // in pending
	err     error        // of a Read
}

func (s *jsonSplitter) split(text io.Reader) error {
	s.text = text
	decoder := jsontext.NewDecoder(s, jsontext.AllowDuplicateNames(true)) // they are cheaper to find where keys are looked up
	for {
		var err error
		if kind := decoder.PeekKind(); kind == ']' || kind == '[' && decoder.StackDepth() == 0 {
			_, err = decoder.ReadToken()
		} else {
			err = s.addRecord(decoder)
		}
		switch {
		case s.err != nil:
			return s.err
		case err == io.EOF: //nolint:errorlint // wrapped, it means that a value is cut short
			return s.flush()
		case err != nil:
			return s.explain(err)
		}
	}
}

func (s *jsonSplitter) addRecord(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	end := uint32(decoder.InputOffset() - s.offset)
	s.records = append(s.records, batch.Span{Start: end - uint32(len(value)), End: end})
	if end >= blockSize || len(s.records) >= s.pass.maxRows() {
		s.err = s.flush()
	}
	return nil
}

// Read keeps a copy of what the decoder reads, since blocks are cut from it.
func (s *jsonSplitter) Read(p []byte) (int, error) {
	if s.err == nil && len(s.pending) > maxRecordSize+blockSize {
		if s.err = s.flush(); s.err == nil && len(s.pending) > maxRecordSize {
			e := excerpt{s.source, string(s.pending[:bufferSize]), s.line}
			s.err = e.sizeError(len(e.text) - len(strings.TrimLeft(e.text, ", \t\r\n")))
		}
	}
	if s.err != nil {
		return 0, s.err
	}
	n, err := s.text.Read(p[:min(len(p), bufferSize)])
	s.pending = append(s.pending, p[:n]...)
	if !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}

func (s *jsonSplitter) flush() error {
	if len(s.records) == 0 {
		return nil
	}
	end := s.records[len(s.records)-1].End
	b := &jsonBlock{excerpt{s.source, string(s.pending[:end]), s.line}, s.records}
	s.pending = append(s.pending[:0], s.pending[end:]...)
	s.offset, s.line, s.records = s.offset+int64(end), s.line+countLines(b.text), nil
	if s.source.in.IsChangelog() {
		return s.pass.emit(debeziumBlock{b})
	}
	return s.pass.emit(b)
}

func (s *jsonSplitter) explain(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return err
	}
	e := excerpt{s.source, string(s.pending), s.line}
	at := min(max(0, int(syntax.ByteOffset-s.offset)), len(e.text))
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return e.errorAt(at, errors.New("the JSON is cut short"))
	case syntax.Err.Error() == "invalid UTF-8": // the library does not export this error
		return e.encodingError()
	default:
		return e.errorAt(at, fmt.Errorf("the JSON is not valid at %.20q: %w", e.text[at:], syntax.Err))
	}
}
