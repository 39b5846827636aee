package bif

import (
	"fmt"
	"strings"
)

// token is a word, a quoted name without its quotes, or one punctuation mark.
type token struct {
	text string
	at   int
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
	source string
	next   int
	token  token
	err    error
}

func (l *lexer) failf(at token, format string, args ...any) {
	if l.err == nil {
		before := l.source[:at.at]
		l.err = fmt.Errorf("line %d, column %d: %w", strings.Count(before, "\n")+1,
			len(before)-strings.LastIndexByte(before, '\n'), fmt.Errorf(format, args...))
	}
	l.next, l.token = len(l.source), token{}
}

// unexpected fails at the current token.
func (l *lexer) unexpected(want string) {
	if l.token.kind == end {
		l.failf(l.token, "the file ends where %s should be", want)
	} else {
		l.failf(l.token, "expected %s, found %.40q", want, l.token.text)
	}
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
	for l.next < len(l.source) {
		rest := l.source[l.next:]
		length := 1
		switch l.token = (token{rest[:1], l.next, mark}); {
		case isSpace(rest[0]):
			l.next++
			continue
		case isComment(rest):
			l.skipComment(rest)
			continue
		case rest[0] == '"':
			if length = strings.IndexByte(rest[1:], '"') + 2; length == 1 {
				l.failf(l.token, "this quote is never closed")
				return taken
			}
			l.token.text, l.token.kind = rest[1:length-1], word
		case !isMark(rest[0]):
			for length < len(rest) && !isSpace(rest[length]) && !isMark(rest[length]) && !isComment(rest[length:]) {
				length++
			}
			l.token.text, l.token.kind = rest[:length], word
		}
		l.next += length
		return taken
	}
	l.token = token{at: max(len(l.source)-1, 0)}
	return taken
}

func (l *lexer) skipComment(rest string) {
	if rest[1] == '/' {
		if length := strings.IndexAny(rest, "\r\n"); length >= 0 {
			l.next += length
		} else {
			l.next = len(l.source)
		}
	} else if length := strings.Index(rest[2:], "*/"); length >= 0 {
		l.next += length + 4
	} else {
		l.failf(l.token, "this comment is never closed")
	}
}

// accept takes the current token if it is text, in any letter case.
func (l *lexer) accept(text string) bool {
	ok := (l.token.kind == mark) == isMark(text[0]) && strings.EqualFold(l.token.text, text)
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
func (l *lexer) words(closing string) (words []token) {
	for l.token.kind == word {
		words = append(words, l.take())
	}
	l.expect(closing)
	return words
}

// skipProperty passes over a property, whose text is free up to a semicolon
// outside quotes, and reports whether there was one.
func (l *lexer) skipProperty() bool {
	if l.token.kind != word || !strings.EqualFold(l.token.text, "property") {
		return false
	}
	for quoted := false; l.next < len(l.source) && (quoted || l.source[l.next] != ';'); l.next++ {
		quoted = quoted != (l.source[l.next] == '"') && l.source[l.next] != '\n'
	}
	l.take()
	l.expect(";")
	return true
}
