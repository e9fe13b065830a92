package access

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A User is one line of a users file: a name, a right and credentials, with spaces between them.
type User struct {
	Name        string
	Right       Right
	credentials []string
}

// HTTP Basic cannot carry a colon.
// userName is compiled when it is needed, since that takes as long as all the rest of a command's start.
var userName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN_][\pL\pN_.@/+-]{0,127}$`) })

func (u *User) line() string {
	return strings.Join(append([]string{u.Name, u.Right.String()}, u.credentials...), " ")
}

// Ways lists the kind of each of the user's credentials.
func (u *User) Ways() []string {
	ways := make([]string, len(u.credentials))
	for i, word := range u.credentials {
		ways[i], _, _ = strings.Cut(word, ":")
	}
	return ways
}

// AddToken returns a new token, of which the user keeps only a digest.
func (u *User) AddToken() string {
	token := newToken()
	u.credentials = append(u.credentials, hashToken(token))
	return token
}

// SetPassword replaces the user's password.
func (u *User) SetPassword(password string) error {
	word, err := newPasswordWord(password)
	if err == nil {
		u.credentials = append(slices.DeleteFunc(u.credentials, isPassword), word)
	}
	return err
}

// AllowCertificate lets in a client whose certificate has the user's name as its common name.
func (u *User) AllowCertificate() {
	if !slices.Contains(u.credentials, certificateWord) {
		u.credentials = append(u.credentials, certificateWord)
	}
}

// Revoke takes away all credentials.
func (u *User) Revoke() { u.credentials = nil }

func isPassword(word string) bool { return strings.HasPrefix(word, passwordWord) }

// users is a users file.
type users struct {
	byName map[string]*User
	// byToken has the user's name for a token's word.
	byToken map[string]string
}

func (all *users) right(name, credential string) Right {
	if u := all.byName[name]; u != nil && slices.Contains(u.credentials, credential) {
		return u.Right
	}
	return 0
}

func (all *users) password(name string) string {
	if u := all.byName[name]; u != nil {
		if i := slices.IndexFunc(u.credentials, isPassword); i >= 0 {
			return u.credentials[i]
		}
	}
	return noPassword
}

// words leaves out a line's comment.
func words(line string) []string {
	line, _, _ = strings.Cut(strings.TrimPrefix(line, "\ufeff"), "#")
	return strings.Fields(line)
}

// parseUsers never repeats the text in an error: a wrong word may well be a secret in the clear.
func parseUsers(text string) (*users, error) {
	all := &users{map[string]*User{}, map[string]string{}}
	for i, line := range strings.Split(text, "\n") {
		if err := all.add(words(line)); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return all, nil
}

func (all *users) add(words []string) (err error) {
	if len(words) == 0 {
		return nil
	}
	if err := checkName(words[0]); err != nil {
		return err
	}
	if len(words) < 3 {
		return errors.New("expected a name, a right and at least one credential")
	}
	u := &User{Name: words[0], credentials: words[2:]}
	if u.Right, err = ParseRight(words[1]); err != nil {
		return err
	}
	if all.byName[u.Name] != nil {
		return errors.New("an earlier line has the same name")
	}
	all.byName[u.Name] = u
	for i, word := range u.credentials {
		switch {
		case !credentialWord.MatchString(word):
			return fmt.Errorf("word %d is not a credential as skep user add writes them", i+3)
		case isPassword(word) && slices.IndexFunc(u.credentials, isPassword) < i:
			return errors.New("a user has at most one password")
		case all.byToken[word] != "":
			return errors.New("a token may stand only once")
		case strings.HasPrefix(word, tokenWord):
			all.byToken[word] = u.Name
		}
	}
	return nil
}

func checkName(name string) error {
	if !userName().MatchString(name) {
		return errors.New("a user's name has up to 128 letters, digits and _ . @ / + -, and begins with a letter, digit or _")
	}
	return nil
}
