package rewrite

import (
	"strings"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd    tokenKind = iota
	tokenWord             // keyword or bare identifier
	tokenQuoted           // "identifier"
	tokenString           // any form of string constant
	tokenNumber
	tokenSymbol // one byte of punctuation or of an operator
	tokenBroken // a quote or comment that never closes
)

type token struct {
	kind   tokenKind
	text   string
	offset int
}

// is reports whether t is the given lower-case keyword or symbol.
func (t token) is(s string) bool {
	if len(t.text) != len(s) {
		return false
	}
	for i := range len(s) {
		if lowered[t.text[i]] != s[i] {
			return false
		}
	}
	return true
}

func (t token) isAny(words ...string) bool {
	for _, w := range words { //nolint:modernize // a method value would not be inlined, and this runs for each token
		if t.is(w) {
			return true
		}
	}
	return false
}

// maxNameBytes is where Postgres cuts identifiers.
const maxNameBytes = 63

// name returns the identifier that a word or quoted token stands for.
func (t token) name() string {
	name := t.text
	if t.kind == tokenQuoted {
		name = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
	} else if !t.is(name) {
		name = strings.Map(lowerASCII, name)
	}
	if len(name) <= maxNameBytes {
		return name
	}
	end := maxNameBytes
	for end > 0 && !utf8.RuneStart(name[end]) {
		end--
	}
	return name[:end]
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

// lowered and inWord tell of each byte its lower case, and whether it may go on a word.
var lowered, inWord = func() (lowered [256]byte, inWord [256]bool) {
	for i := range lowered {
		c := byte(i)
		lowered[c], inWord[c] = byte(lowerASCII(rune(c))), isLetter(c) || isDigit(c) || c == '$'
	}
	return lowered, inWord
}()

// A lexer cuts SQL into tokens without allocating, as Postgres does with
// standard_conforming_strings on. It keeps most statements away from the parser.
type lexer struct {
	sql string
	at  int
}

func (l *lexer) next() token {
	if !l.skipBlanks() {
		return l.take(tokenBroken, len(l.sql))
	}
	if l.at == len(l.sql) {
		return l.take(tokenEnd, l.at)
	}
	switch c := l.sql[l.at]; {
	case c == '\'':
		return l.quoted(tokenString, l.at, false)
	case c == '"':
		return l.quoted(tokenQuoted, l.at, false)
	case c|0x20 == 'e' && strings.HasPrefix(l.sql[l.at+1:], "'"):
		return l.quoted(tokenString, l.at+1, true)
	case isLetter(c):
		end := l.at + 1
		for end < len(l.sql) && inWord[l.sql[end]] {
			end++
		}
		return l.take(tokenWord, end)
	case isDigit(c):
		end := l.at + 1
		for end < len(l.sql) && isDigit(l.sql[end]) {
			end++
		}
		return l.take(tokenNumber, end)
	case c == '$':
		return l.dollar()
	}
	return l.take(tokenSymbol, l.at+1)
}

func (l *lexer) peek() token {
	ahead := *l
	return ahead.next()
}

// accept consumes the given keywords if they all come next.
func (l *lexer) accept(words ...string) bool {
	ahead := *l
	for _, w := range words {
		if !ahead.next().is(w) {
			return false
		}
	}
	*l = ahead
	return true
}

func (l *lexer) take(kind tokenKind, end int) token {
	t := token{kind, l.sql[l.at:end], l.at}
	l.at = end
	return t
}

// skipBlanks passes white space and comments. It is false at a comment that never closes.
func (l *lexer) skipBlanks() bool {
	for l.at < len(l.sql) {
		switch rest := l.sql[l.at:]; {
		case isSpace(rest[0]):
			l.at++
		case strings.HasPrefix(rest, "--"):
			l.at += lineLength(rest)
		case strings.HasPrefix(rest, "/*"):
			n := commentLength(rest)
			if n < 0 {
				return false
			}
			l.at += n
		default:
			return true
		}
	}
	return true
}

func lineLength(s string) int {
	if n := strings.IndexAny(s, "\r\n"); n >= 0 {
		return n
	}
	return len(s)
}

func commentLength(s string) int {
	depth := 0
	for i := 0; i+1 < len(s); i++ {
		switch s[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			i++
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

func (l *lexer) quoted(kind tokenKind, open int, backslashes bool) token {
	quote := l.sql[open]
	for i := open + 1; i < len(l.sql); i++ {
		switch c := l.sql[i]; {
		case c == '\\' && backslashes:
			i++
		case c != quote:
		case i+1 < len(l.sql) && l.sql[i+1] == quote:
			i++
		default:
			n := 0
			if kind == tokenString {
				n = continuation(l.sql[i+1:])
			}
			if n == 0 {
				return l.take(kind, i+1)
			}
			i += n
		}
	}
	return l.take(tokenBroken, len(l.sql))
}

// continuation returns the length, through its opening quote, of what joins a
// string to one on a later line, or 0. The later part keeps the first one's escapes.
func continuation(s string) int {
	newline := false
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\n' || c == '\r':
			newline = true
		case isSpace(c):
		case strings.HasPrefix(s[i:], "--"):
			i += lineLength(s[i:]) - 1
		case c == '\'' && newline:
			return i + 1
		default:
			return 0
		}
	}
	return 0
}

func (l *lexer) dollar() token {
	end := l.at + 1
	for end < len(l.sql) && (isLetter(l.sql[end]) || end > l.at+1 && isDigit(l.sql[end])) {
		end++
	}
	if end == len(l.sql) || l.sql[end] != '$' {
		return l.take(tokenSymbol, l.at+1)
	}
	tag := l.sql[l.at : end+1]
	n := strings.Index(l.sql[end+1:], tag)
	if n < 0 {
		return l.take(tokenBroken, len(l.sql))
	}
	return l.take(tokenString, end+1+n+len(tag))
}

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c >= utf8.RuneSelf }
func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
func isSpace(c byte) bool  { return c == ' ' || c >= '\t' && c <= '\r' }
