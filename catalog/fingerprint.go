package catalog

import (
	"crypto/sha256"
	"fmt"
)

// Fingerprint is a digest of what an alteration can change about the table. As
// [AlterOptions.ExpectedFingerprint], it makes read, change and write back atomic.
func (t *Table) Fingerprint() string {
	digest := sha256.New()
	columns := func(columns []Column) {
		for _, c := range columns {
			fmt.Fprintf(digest, "%q%q%q", c.Name, c.Type, c.Comment)
		}
	}
	// Maps are printed in order of key.
	fmt.Fprintf(digest, "%q%q%q%q%q", t.Owner, t.Type, t.ViewOriginalText, t.ViewExpandedText, t.Parameters)
	columns(t.PartitionKeys)
	if s := t.Storage; s != nil {
		fmt.Fprintf(digest, "%q%q%q%d%q%q", s.Location, s.InputFormat, s.OutputFormat, s.NumBuckets, s.BucketColumns, s.Parameters)
		columns(s.Columns)
		if s.SerDe != nil {
			fmt.Fprintf(digest, "%q%q", s.SerDe.Library, s.SerDe.Parameters)
		}
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}

// CheckFingerprint fails with ErrConflict unless the table has the expected fingerprint, or none is expected.
func (t *Table) CheckFingerprint(expected string) error {
	if expected != "" && expected != t.Fingerprint() {
		return Errorf(ErrConflict, "%s 'fingerprint' is not the expected one", ConflictText)
	}
	return nil
}
