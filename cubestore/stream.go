package cubestore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

const (
	copySignature = "PGCOPY\n\xff\r\n\x00"
	batchRows     = 1024
	batchBytes    = 1 << 20
	// spanStride is no power of two, so that a row's spans do not all compete for one set of the cache.
	spanStride = batchRows + 8
)

// A batch is some whole rows of a COPY stream, indexed by field.
type batch struct {
	data  []byte
	spans []span // spanStride for each field
	rows  int
}

func newBatch(fields int) *batch { return &batch{spans: make([]span, fields*spanStride)} }

type span struct{ start, size int32 } // size is -1 for NULL

// fieldValues are one field's values in a batch.
type fieldValues struct {
	data  []byte
	spans []span
}

func (b *batch) field(f int) fieldValues {
	return fieldValues{b.data, b.spans[f*spanStride:][:b.rows]}
}

// at returns the value in row i, or nil for NULL.
func (v fieldValues) at(i int) []byte {
	s := v.spans[i]
	if s.size < 0 {
		return nil
	}
	return v.data[s.start : s.start+s.size]
}

// A copyParser finds the rows in a binary COPY stream as it arrives.
type copyParser struct {
	fields         int
	parsed         int // how much of the batch's data has been consumed
	started, ended bool
}

// parse indexes the rows that are complete in b.data, and reports whether that filled the batch.
func (p *copyParser) parse(b *batch) (full bool, err error) {
	if len(b.data) > math.MaxInt32 {
		return false, errors.New("a row is longer than 2 GB")
	}
	if !p.started {
		if err := p.header(b.data); err != nil || !p.started {
			return false, err
		}
	}
	for !p.ended {
		if p.filled(b) {
			return true, nil
		}
		if complete, err := p.row(b); !complete {
			return false, err
		}
	}
	if p.parsed < len(b.data) {
		return false, errors.New("data follows the trailer")
	}
	return false, nil
}

func (p *copyParser) filled(b *batch) bool { return b.rows == batchRows || p.parsed >= batchBytes }

// restart drops the batch's rows, and keeps the data that follows them.
func (p *copyParser) restart(b *batch) {
	b.data, b.rows, p.parsed = append(b.data[:0], b.data[p.parsed:]...), 0, 0
}

// wholeRow consumes the rest of b.data, which must be exactly one row.
func (p *copyParser) wholeRow(b *batch) error {
	complete, err := p.row(b)
	if err == nil && (!complete || p.ended || p.parsed != len(b.data) || p.parsed > math.MaxInt32) {
		return errors.New("its length is not that of its fields")
	}
	return err
}

func (p *copyParser) header(data []byte) error {
	const fixed = len(copySignature) + 8 // then flags, and the length of an extension
	if len(data) < fixed {
		return nil
	}
	if !bytes.HasPrefix(data, []byte(copySignature)) {
		return errors.New("the signature is missing")
	}
	if critical := binary.BigEndian.Uint16(data[fixed-8:]); critical != 0 {
		return fmt.Errorf("the header has unknown flags %#x", critical)
	}
	if end := fixed + int(binary.BigEndian.Uint32(data[fixed-4:])); end <= len(data) {
		p.parsed, p.started = end, true
	}
	return nil
}

// row consumes the next row, or the trailer, if all of it has arrived.
func (p *copyParser) row(b *batch) (complete bool, err error) {
	data, at := b.data, p.parsed+2
	if at > len(data) {
		return false, nil
	}
	switch n := int(int16(binary.BigEndian.Uint16(data[p.parsed:]))); n {
	case -1:
		p.parsed, p.ended = at, true
		return true, nil
	case p.fields:
	default:
		return false, fmt.Errorf("a row has %d fields, not %d", n, p.fields)
	}
	for i, spans := b.rows, b.spans; i < len(spans); i += spanStride {
		if at+4 > len(data) {
			return false, nil
		}
		size := int32(binary.BigEndian.Uint32(data[at : at+4]))
		if size < -1 {
			return false, fmt.Errorf("a field has length %d", size)
		}
		spans[i] = span{int32(at + 4), size}
		at += 4 + int(max(size, 0))
	}
	if at > len(data) {
		return false, nil
	}
	p.parsed = at
	b.rows++
	return true, nil
}
