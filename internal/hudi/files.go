package hudi

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"
)

// BaseExtension ends the name of a base file.
const BaseExtension = ".parquet"

// File is a base file or a log file.
type File struct {
	Name   string
	FileID string
	// Instant is the time in the name. For a log file that is its slice's base instant until table
	// version 8, and from then on the commit that wrote it.
	Instant    string
	WriteToken string
	// LogVersion counts from 1, and is 0 for a base file.
	LogVersion int
	Size       int64
	// Missing marks a file that a commit lists and storage lacks.
	Missing bool
}

// IsLog reports whether f is a log file.
func (f File) IsLog() bool { return f.LogVersion > 0 }

// BaseFileName returns the name of a base file.
func BaseFileName(fileID, writeToken, instant string) string {
	return fileID + "_" + writeToken + "_" + instant + BaseExtension
}

// LogFileName returns the name of a log file.
func LogFileName(fileID, instant string, version int, writeToken string) string {
	return fmt.Sprintf(".%s_%s.log.%d_%s", fileID, instant, version, writeToken)
}

// ParseFileName reads the name of a base file, in any of Hudi's formats, or of a log file. Change
// data (".cdc") is neither.
func ParseFileName(name string) (File, bool) {
	if strings.HasPrefix(name, ".") {
		return parseLogName(name)
	}
	extension := path.Ext(name)
	switch extension {
	case BaseExtension, ".orc", ".hfile", ".lance":
	default:
		return File{}, false
	}
	parts := strings.Split(strings.TrimSuffix(name, extension), "_")
	if len(parts) != 3 {
		return File{}, false
	}
	return File{Name: name, FileID: parts[0], WriteToken: parts[1], Instant: parts[2]}, isDigits(parts[2])
}

func parseLogName(name string) (File, bool) {
	slice, rest, _ := strings.Cut(name[1:], ".log.")
	version, token, _ := strings.Cut(rest, "_")
	cut := strings.LastIndexByte(slice, '_')
	number, err := strconv.Atoi(version)
	if cut < 1 || err != nil || number < 1 || strings.Trim(token, "0123456789-") != "" {
		return File{}, false
	}
	f := File{Name: name, FileID: slice[:cut], Instant: slice[cut+1:], LogVersion: number, WriteToken: token}
	return f, isDigits(f.Instant)
}

// compareFiles orders by file group, then as Hudi orders the logs of a slice.
func compareFiles(a, b File) int {
	return cmp.Or(cmp.Compare(a.FileID, b.FileID), cmp.Compare(a.Instant, b.Instant),
		cmp.Compare(a.LogVersion, b.LogVersion), cmp.Compare(a.WriteToken, b.WriteToken))
}
