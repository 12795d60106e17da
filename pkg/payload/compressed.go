package payload

import "github.com/klauspost/compress/s2"

// compressed is text that is seldom read. A release stays in memory for as long as a cluster runs it, and most of it is
// the schemas of CRDs, which shrink to a fraction. Two values are equal if their texts are.
type compressed struct {
	block string
	// size is the length of the text.
	size int
}

func compress(text []byte) compressed {
	return compressed{block: string(s2.EncodeBetter(nil, text)), size: len(text)}
}

// expand returns a new copy of the text.
func (c compressed) expand() []byte {
	// Only compress makes a block, so it cannot be corrupt.
	text, _ := s2.Decode(nil, []byte(c.block))
	return text
}
