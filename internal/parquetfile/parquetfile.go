// Package parquetfile moves batches to and from Parquet files.
//
// A file is a run of row groups and then a footer, which holds the schema and says where everything
// is. A row group has a chunk for each leaf of the schema, and a chunk is an optional dictionary page
// and then data pages:
//
//	"PAR1" | chunk, chunk, ... | ... | footer | int32 footer length | "PAR1"
//	page:      header | compressed(repetition levels, definition levels, values)
//
// parquet-go supplies the format's definitions, Thrift, bit packing and the rarer encodings. The pages
// are walked here, so that values go between a page and a vector in one step, and so that every size a
// file declares is checked before memory is spent on it.
//
// # Reading
//
// Any encoding, page version and list layout is read, under any codec but LZO. Page checksums are
// verified. Types that the model lacks become the nearest one that holds every value:
//
//	UINT_8, UINT_16, UINT_32, UINT_64    SMALLINT, INT, BIGINT, DECIMAL(20, 0)
//	ENUM, JSON, UUID                     STRING
//	FLOAT16                              FLOAT
//	INT96, nanoseconds                   precision 6; a finer value is an error
//
// A column of a type that cannot be held, such as a decimal of 40 digits, shows as BYTES and gives an
// error when it is read. Encrypted files are refused.
//
// # Writing
//
// Files keep to what every reader of Hudi tables knows: version 1 pages with checksums, dictionary and
// plain encoding, three-level lists, and decimals as fixed-length bytes. Precisions up to 3 are stored
// as milliseconds and the others as microseconds, so they read back as 3 or 6.
//
// A file that was written here can be the start of another, without being encoded again: see
// [Writer.Patch] and [Writer.CopyGroup].
package parquetfile

import (
	"errors"
	"fmt"
)

const magic = "PAR1"

// Limits, all far above what real writers make.
const (
	maxFooterSize     = 256 << 20
	maxPageHeaderSize = 16 << 20
	maxPageSize       = 512 << 20
	// maxValues bounds one column of a batch, and a page in an encoding that is decoded whole.
	maxValues = 1 << 25
	// maxVectorData bounds the text of one column of a batch.
	maxVectorData = 1 << 30
	// maxHeld bounds the pages, dictionaries and rows of all the columns that are read together.
	maxHeld = 2 << 30
)

// ErrCorrupt marks an error that the file's own bytes caused.
var ErrCorrupt = errors.New("damaged Parquet file")

var errShortPage = corrupt("a page ends before its values do")

// corrupt wraps no cause, since a decoder's io.EOF would pass for the end of the rows.
func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}
