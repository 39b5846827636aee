package bif

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/ebfg/ebfg/internal/input"
)

const maxWord = 64 << 10

// place is a line and a column, from 0.
type place struct{ line, column int32 }

// token is a word, a quoted name without its quotes, or one punctuation mark.
type token struct {
	text string // part of a large piece of the file, so clone it to keep it
	place
	kind kind
}

type kind uint8

const (
	end kind = iota
	mark
	word
)

// lexer keeps its first error, and after one it is at the end.
type lexer struct {
	r      io.Reader // nil once it has ended
	read   int64
	buffer bytes.Buffer
	rest   string // what has been read and not yet taken
	at     place  // of rest

	token  token
	replay []token // taken before any of rest
	err    error
}

func (l *lexer) fail(err error) {
	if l.err == nil {
		l.err = err
	}
	l.r, l.rest, l.token, l.replay = nil, "", token{}, nil
}

func (l *lexer) failf(at place, format string, args ...any) {
	l.fail(fmt.Errorf("line %d, column %d: %w", at.line+1, at.column+1, fmt.Errorf(format, args...)))
}

// unexpected fails at the current token.
func (l *lexer) unexpected(want string) {
	if l.token.kind == end {
		l.failf(l.token.place, "the file ends where %s should be", want)
	} else {
		l.failf(l.token.place, "expected %s, found %.40q", want, l.token.text)
	}
}

// more reports whether text is left. Rest then holds all of it, or more than a word.
func (l *lexer) more() bool {
	if len(l.rest) < 2*maxWord && l.r != nil {
		l.refill()
	}
	return l.rest != ""
}

func (l *lexer) refill() {
	const piece = 8 * maxWord
	l.buffer.Reset()
	l.buffer.WriteString(l.rest)
	n, err := l.buffer.ReadFrom(io.LimitReader(l.r, piece))
	l.rest, l.read = l.buffer.String(), l.read+n
	switch zero := strings.IndexByte(l.rest, 0); {
	case err != nil:
		l.fail(err)
	case zero >= 0:
		l.skip(zero)
		l.failf(l.at, "%w", input.ErrZeroByte)
	case l.read > MaxBytes:
		l.fail(fmt.Errorf("the network is longer than %d bytes", MaxBytes))
	case n < piece:
		l.r = nil
	}
}

func (l *lexer) skip(n int) {
	for _, c := range []byte(l.rest[:n]) {
		if l.at.column++; c == '\n' {
			l.at = place{line: l.at.line + 1}
		}
	}
	l.rest = l.rest[n:]
}

// The format treats commas and bars as white space.
func isSpace(c byte) bool { return c <= ' ' || c == ',' || c == '|' }

func isMark(c byte) bool {
	return c == ';' || c == '(' || c == ')' || c|0x20 == '{' || c|0x20 == '}' // 0x20 folds in [ and ]
}

func isComment(text string) bool {
	return len(text) > 1 && text[0] == '/' && (text[1] == '/' || text[1] == '*')
}

// take returns the current token and moves to the next.
func (l *lexer) take() token {
	taken := l.token
	if len(l.replay) > 0 {
		l.token, l.replay = l.replay[0], l.replay[1:]
		return taken
	}
	for l.more() {
		switch {
		case isSpace(l.rest[0]):
			l.skip(1)
		case isComment(l.rest):
			l.skipComment()
		default:
			l.scan()
			return taken
		}
	}
	l.token = token{place: l.at}
	return taken
}

// scan reads the token that rest starts with.
func (l *lexer) scan() {
	text, length := l.rest[:min(len(l.rest), maxWord+1)], 1
	switch {
	case isMark(text[0]):
		l.token = token{text[:1], l.at, mark}
	case text[0] == '"':
		length = strings.IndexFunc(text[1:], func(r rune) bool { return r == '"' || r < ' ' && r != '\t' }) + 2
		if length == 1 || text[length-1] != '"' {
			l.failf(l.at, "this quote is never closed")
			return
		}
		l.token = token{text[1 : length-1], l.at, word}
	default:
		for length < len(text) && !isSpace(text[length]) && !isMark(text[length]) && !isComment(text[length:]) {
			length++
		}
		if length > maxWord {
			l.failf(l.at, "a word is longer than %d bytes", maxWord)
			return
		}
		l.token = token{text[:length], l.at, word}
	}
	l.rest, l.at.column = l.rest[length:], l.at.column+int32(length)
}

func (l *lexer) skipComment() {
	if l.rest[1] == '/' {
		for l.more() && l.rest[0] != '\n' && l.rest[0] != '\r' {
			l.skip(1)
		}
		return
	}
	start := l.at
	for l.skip(2); l.more(); l.skip(1) {
		if strings.HasPrefix(l.rest, "*/") {
			l.skip(2)
			return
		}
	}
	l.failf(start, "this comment is never closed")
}

// is reports whether the current token is text, in any letter case.
func (l *lexer) is(text string) bool {
	return len(l.token.text) == len(text) && (l.token.kind == mark) == isMark(text[0]) && strings.EqualFold(l.token.text, text)
}

// accept takes the current token if it is text.
func (l *lexer) accept(text string) bool {
	ok := l.is(text)
	if ok {
		l.take()
	}
	return ok
}

func (l *lexer) expect(text string) {
	if !l.accept(text) {
		l.unexpected(`"` + text + `"`)
	}
}

func (l *lexer) word(what string) token {
	if l.token.kind != word {
		l.unexpected(what)
	}
	return l.take()
}

// words takes the words up to a closing mark, and that mark.
func (l *lexer) words(closing string) iter.Seq[token] {
	return func(yield func(token) bool) {
		for l.token.kind == word {
			if !yield(l.take()) {
				return
			}
		}
		l.expect(closing)
	}
}

// skipProperties passes over properties, whose text is free up to a semicolon
// outside quotes.
func (l *lexer) skipProperties() {
	for l.is("property") {
		for quoted := false; l.more() && (quoted || l.rest[0] != ';'); l.skip(1) {
			quoted = quoted != (l.rest[0] == '"') && l.rest[0] != '\n'
		}
		l.take()
		l.expect(";")
	}
}
