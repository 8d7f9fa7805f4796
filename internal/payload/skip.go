package payload

import (
	"math"
	"math/bits"
	"strings"
)

// Each function here checks one piece of JSON that starts at i, and returns where it ends, or broken.
// That lies beyond any text, so the next function fails on it too, and few need to look for it.
const broken = math.MaxInt

// at returns 0 beyond the end.
func at(text string, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func closingOf(opening byte) byte {
	if opening == '{' {
		return '}'
	}
	return ']'
}

func skipSpace(text string, i int) int {
	for ; uint(i) < uint(len(text)); i++ {
		if c := text[i]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			break
		}
	}
	return i
}

// skipValue takes a value nested at most room deep. It does not recurse, so depth costs a byte a level.
func skipValue(text string, i, room int) int {
	open := make([]byte, 0, 32) // the closing brackets that are due
	for {
		switch c := at(text, i); c {
		case '"':
			i = skipString(text, i)
		case '{', '[':
			if len(open) >= room {
				return broken
			}
			if i = skipSpace(text, i+1); at(text, i) != closingOf(c) {
				if open = append(open, closingOf(c)); c == '{' {
					i = skipColon(text, skipString(text, i))
				}
				continue
			}
			i++
		case 't':
			i = skipWord(text, i, "true")
		case 'f':
			i = skipWord(text, i, "false")
		case 'n':
			i = skipWord(text, i, "null")
		default:
			i = skipNumber(text, i)
		}
		for ; len(open) > 0; open, i = open[:len(open)-1], i+1 {
			if i = skipSpace(text, i); at(text, i) != open[len(open)-1] {
				break
			}
		}
		if len(open) == 0 {
			return i
		}
		if at(text, i) != ',' {
			return broken
		}
		if i = skipSpace(text, i+1); open[len(open)-1] == '}' {
			i = skipColon(text, skipString(text, i))
		}
	}
}

// skipColon also passes the space around it.
func skipColon(text string, i int) int {
	if i = skipSpace(text, i); at(text, i) != ':' {
		return broken
	}
	return skipSpace(text, i+1)
}

func skipWord(text string, i int, word string) int {
	if !strings.HasPrefix(text[i:], word) {
		return broken
	}
	return i + len(word)
}

func skipNumber(text string, i int) int {
	if at(text, i) == '-' {
		i++
	}
	if at(text, i) == '0' {
		i++
	} else {
		i = skipDigits(text, i)
	}
	if at(text, i) == '.' {
		i = skipDigits(text, i+1)
	}
	if c := at(text, i); c == 'e' || c == 'E' {
		if i++; at(text, i) == '+' || at(text, i) == '-' {
			i++
		}
		i = skipDigits(text, i)
	}
	return i
}

func skipDigits(text string, i int) int {
	if !isDigit(at(text, i)) {
		return broken
	}
	for i++; isDigit(at(text, i)); {
		i++
	}
	return i
}

func skipString(text string, i int) int {
	if at(text, i) != '"' {
		return broken
	}
	for i++; i != broken; {
		// Look at eight bytes at a time for the first quote, backslash or control character.
		for ; i+8 <= len(text); i += 8 {
			const each = 0x0101010101010101
			s := text[i : i+8]
			word := uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
				uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
			// A byte below 0x80 gains its top bit if the subtraction takes it below zero.
			found := (((word ^ '"'*each) - each) | ((word ^ '\\'*each) - each) | (word - ' '*each)) &^ word & (0x80 * each)
			if found != 0 {
				n := bits.TrailingZeros64(found) / 8
				if i += n; byte(word>>(8*n&63)) == '"' {
					return i + 1
				}
				break
			}
		}
		switch c := at(text, i); {
		case c == '"':
			return i + 1
		case c == '\\':
			i = skipEscape(text, i)
		case c < ' ':
			return broken
		default:
			i++
		}
	}
	return broken
}

func skipEscape(text string, i int) int {
	switch at(text, i+1) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 2
	case 'u':
		for digit := i + 2; digit < i+6; digit++ {
			if c := at(text, digit); !isDigit(c) && (c|0x20 < 'a' || c|0x20 > 'f') {
				return broken
			}
		}
		return i + 6
	}
	return broken
}
