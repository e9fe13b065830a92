package output_test

import (
	"io"
	"strings"
	"testing"

	"github.com/skep-lake/skep/internal/output"
)

func TestATerminalGetsNoControlCharacters(t *testing.T) {
	var out strings.Builder
	_, err := io.WriteString(output.ForTerminal(&out), "é\x1b]0;x\a\n\u009b2J\x9b\r\u202e\n")
	if want := `é\x1b]0;x\a` + "\n" + `\u009b2J\x9b\r\u202e` + "\n"; err != nil || out.String() != want {
		t.Errorf("got %q, %v", &out, err)
	}
}
