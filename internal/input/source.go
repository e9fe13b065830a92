package input

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/skep-lake/skep/catalog/schema"
)

const (
	stdinPath  = "-"
	bufferSize = 256 << 10
	// successMarker is the empty file that Spark and Hadoop leave beside their output.
	successMarker = "_SUCCESS"

	gzipMagic    = "\x1f\x8b"
	parquetMagic = "PAR1"
)

// foreign are the starts of files that people take for readable ones, and what to tell them.
var foreign = [][2]string{
	{"PK\x03\x04", "it is a workbook or a zip archive; save it as CSV, or unpack it"},
	{"\xd0\xcf\x11\xe0", "it is a workbook; save it as CSV"},
	{"\x28\xb5\x2f\xfd", "it is compressed with Zstandard; pipe it through zstdcat"},
	{"\xfd7zXZ", "it is compressed with xz; pipe it through xzcat"},
	{"BZh91AY", "it is compressed with bzip2; pipe it through bzcat"},
	{"Obj\x01", "it is an Avro file; convert it to JSON or Parquet"},
}

var formatsByExtension = map[string]Format{
	".csv": CSV, ".tsv": CSV, ".json": JSON, ".jsonl": JSON, ".ndjson": JSON, ".parquet": Parquet,
}

// source is one file or pipe.
type source struct {
	in   *Input
	name string
	size int64
	// At most one of these is set; with neither, name is the path of a regular file.
	pipe       *pipe
	redirected *io.SectionReader // standard input that is a regular file

	surveyed sync.Once
	habits   habits
	survey   error
}

func (in *Input) add(path string) error {
	if path == stdinPath {
		return in.addStdin()
	}
	paths := []string{path}
	if _, err := os.Stat(path); err != nil && strings.Contains(path, "://") {
		return errors.New("an input is a URL, and only local files are read; download it, or pipe it to standard input")
	} else if errors.Is(err, fs.ErrNotExist) && strings.ContainsAny(path, "*?[") {
		paths, err = filepath.Glob(path)
		// As in a shell, a wildcard does not match the dot that hides a file.
		paths = slices.DeleteFunc(paths, func(p string) bool { return filepath.Base(p)[0] == '.' && filepath.Base(path)[0] != '.' })
		if err != nil || len(paths) == 0 {
			return fmt.Errorf("no file matches %s", path)
		}
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		s := &source{in: in, name: path, size: info.Size()}
		if info.Name() == successMarker && s.size == 0 {
			continue
		}
		if info.IsDir() {
			return fmt.Errorf("%s is a directory; name its files, as in '%s'", path, filepath.Join(path, "*.csv"))
		} else if !info.Mode().IsRegular() {
			s.pipe = newPipe(func() (io.ReadCloser, error) { return os.Open(path) })
		}
		in.sources = append(in.sources, s)
	}
	return nil
}

func (in *Input) addStdin() error {
	s := &source{in: in, name: "standard input"}
	if slices.ContainsFunc(in.sources, func(other *source) bool { return other.name == s.name }) {
		return errors.New("standard input is named twice")
	}
	in.sources = append(in.sources, s)
	if file, ok := in.options.Stdin.(*os.File); ok {
		info, statErr := file.Stat()
		if at, err := file.Seek(0, io.SeekCurrent); statErr == nil && err == nil && info.Mode().IsRegular() {
			s.size = info.Size() - at
			s.redirected = io.NewSectionReader(file, at, s.size)
			return nil
		}
	}
	s.pipe = newPipe(func() (io.ReadCloser, error) { return io.NopCloser(in.options.Stdin), nil })
	return nil
}

func (s *source) isStream() bool { return s.pipe != nil && !s.pipe.ended.Load() }

// pass is one reading of a source.
type pass struct {
	columns schema.Schema // nil while they are being inferred
	isLast  bool          // a pipe need not be kept for another pass
	isAside bool          // it runs beside the pass whose progress is shown
	emit    func(block) error
}

// maxRows bounds a block, whose short records might else become millions of nulls in a wide table.
func (p pass) maxRows() int { return max(1, blockSize/max(1, len(p.columns))) }

// splitter cuts text into blocks.
type splitter interface {
	split(text io.Reader) error
	// flush emits the whole records that have been read. It is called from within a Read of text.
	flush() error
}

// scan emits the blocks of a source.
func (s *source) scan(ctx context.Context, p pass) error {
	err := s.scanBytes(ctx, p)
	if _, placed := errors.AsType[*placedError](err); err != nil && !placed && ctx.Err() == nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	return err
}

func (s *source) scanBytes(ctx context.Context, p pass) error {
	var raw io.Reader
	var text splitter
	file := s.redirected
	switch {
	case s.pipe != nil:
		raw = &pipeReader{ctx: ctx, pipe: s.pipe, keep: !p.isLast, stop: s.in.stop, tick: func() error {
			if text == nil || p.columns == nil && !s.in.IsChangelog() {
				return nil
			}
			return text.flush()
		}}
	case file == nil:
		opened, err := os.Open(s.name)
		if err != nil {
			return errors.Unwrap(err) // the caller adds the name
		}
		defer opened.Close()
		file = io.NewSectionReader(opened, 0, s.size)
		fallthrough
	default:
		raw = io.NewSectionReader(file, 0, s.size)
	}
	if !p.isAside {
		raw = countingReader{raw, &s.in.bytes}
	}
	data := bufio.NewReaderSize(raw, bufferSize)
	if hasPrefix(data, gzipMagic) {
		unzipped, err := gzip.NewReader(data)
		if err != nil {
			return err
		}
		data, file = bufio.NewReaderSize(unzipped, bufferSize), nil
	}

	options := &s.in.options
	extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(s.name), ".gz"))
	format := cmp.Or(options.Format, formatsByExtension[extension])
	for _, kind := range foreign {
		if hasPrefix(data, kind[0]) {
			return errors.New(kind[1])
		}
	}
	if format == Parquet || format == 0 && hasPrefix(data, parquetMagic) {
		return s.scanParquet(p, file, data)
	}
	decoder := unicode.BOMOverride(cmp.Or(options.Encoding, encoding.Nop).NewDecoder())
	decoded := bufio.NewReader(transform.NewReader(data, decoder))
	if format == CSV || format == 0 && !startsJSON(decoded) {
		text = &csvSplitter{source: s, pass: p, line: 1}
	} else {
		text = &jsonSplitter{source: s, pass: p, line: 1}
	}
	return text.split(decoded)
}

// hasPrefix waits for no more bytes than it needs. Every reader here repeats its error at the next Read.
func hasPrefix(r *bufio.Reader, prefix string) bool {
	for n := range len(prefix) {
		if start, _ := r.Peek(n + 1); string(start) != prefix[:n+1] {
			return false
		}
	}
	return true
}

func startsJSON(r *bufio.Reader) bool {
	for n := 1; ; n++ {
		start, err := r.Peek(n)
		if start = bytes.TrimLeft(start, "[ \t\r\n"); err != nil || len(start) > 0 {
			return len(start) > 0 && (start[0] == '{' || start[0] == ']')
		}
	}
}

type countingReader struct {
	io.Reader
	count *atomic.Int64
}

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.count.Add(int64(n))
	return n, err
}

// excerpt is a piece of a source's text.
type excerpt struct {
	source *source
	text   string
	line   int // of its first byte
}

// placedError is an error that says where in the input it arose.
type placedError struct {
	place string
	err   error
}

func (e *placedError) Error() string { return e.place + ": " + e.err.Error() }
func (e *placedError) Unwrap() error { return e.err }

// columnError is an error in the value of a column or of a field in one.
type columnError struct {
	column string
	err    error
}

func (e *columnError) Error() string {
	quoted := strconv.Quote(e.column) // the name may be the input's, with control characters
	return "column " + quoted[1:len(quoted)-1] + ": " + e.err.Error()
}

func (e *columnError) Unwrap() error { return e.err }

func (e excerpt) place(offset int) string {
	return fmt.Sprintf("%s, line %d", e.source.name, e.line+countLines(e.text[:min(offset, len(e.text))]))
}

func (e excerpt) errorAt(offset int, err error) error { return &placedError{e.place(offset), err} }

func (e excerpt) sizeError(offset int) error {
	return e.errorAt(offset, fmt.Errorf("the record is longer than %d MiB; a quote may be left open", maxRecordSize>>20))
}

// countLines counts line ends of all three kinds.
func countLines(text string) int {
	lines := strings.Count(text, "\n")
	if returns := strings.Count(text, "\r"); returns > 0 {
		lines += returns - strings.Count(text, "\r\n")
	}
	return lines
}
