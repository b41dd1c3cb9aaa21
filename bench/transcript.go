package main

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"iter"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
)

const (
	headerSize = 5

	dataRow        = 'D'
	errorResponse  = 'E'
	readyForQuery  = 'Z'
	rowDescription = 'T'
)

// A transcript is the messages that a server sent for one query.
type transcript []byte

// bodies yields the whole messages of one kind.
func (t transcript) bodies(kind byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := t; len(rest) >= headerSize; {
			end := 1 + int(binary.BigEndian.Uint32(rest[1:]))
			if end > len(rest) || rest[0] == kind && !yield(rest[headerSize:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}

func (t transcript) err() error {
	for body := range t.bodies(errorResponse) {
		var response pgproto3.ErrorResponse
		if err := response.Decode(body); err != nil {
			return err
		}
		return pgconn.ErrorResponseToPgError(&response)
	}
	return nil
}

// A column is what Cuboid must describe just as Postgres does.
type column struct {
	name     string
	oid      uint32
	modifier int32
}

// columns also tells whether the values are binary. A garbled description gives no columns.
func (t transcript) columns() (columns []column, isBinary bool) {
	for body := range t.bodies(rowDescription) {
		var description pgproto3.RowDescription
		if description.Decode(body) == nil {
			for _, field := range description.Fields {
				columns = append(columns, column{string(field.Name), field.DataTypeOID, field.TypeModifier})
				isBinary = field.Format == pgtype.BinaryFormatCode
			}
		}
		break
	}
	return columns, isBinary
}

var digestSeed = maphash.MakeSeed()

// A digest stands for the bytes of some rows, in any order.
type digest struct {
	rows int
	sum  uint64
}

func (t transcript) digest() (d digest) {
	for body := range t.bodies(dataRow) {
		d.rows++
		d.sum += maphash.Bytes(digestSeed, body)
	}
	return d
}

// answer decodes the rows, reading any text with the given function. A garbled row comes out empty.
func (t transcript) answer(read func(oid uint32, value []byte) cell) (rows answer) {
	columns, isBinary := t.columns()
	if isBinary {
		read = binaryCells()
	}
	var message pgproto3.DataRow
	for body := range t.bodies(dataRow) {
		var row []cell
		if message.Decode(body) == nil && len(message.Values) == len(columns) {
			row = make([]cell, len(columns))
		}
		for i := range row {
			if message.Values[i] != nil {
				row[i] = read(columns[i].oid, message.Values[i])
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// check holds Cuboid to Postgres's names and types and, but for floats and binary values, to every byte.
func (t transcript) check(want *truth) error {
	wanted, _ := want.columns()
	columns, isBinary := t.columns()
	if !slices.Equal(wanted, columns) {
		return fmt.Errorf("it has the columns %v where Postgres has %v", columns, wanted)
	}
	return want.compare(t, !isBinary)
}

// A bareRows is the transcript of another statement than the one that Postgres answered, so only its values must agree.
type bareRows transcript

func (b bareRows) check(want *truth) error { return want.compare(transcript(b), false) }
