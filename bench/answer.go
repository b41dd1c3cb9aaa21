package main

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/jackc/pgx/v5/pgtype"
)

// tolerance is the relative difference allowed between inexact numbers.
const tolerance = 1e-9

// An answer is a result's rows in a form that does not depend on the engine.
type answer [][]cell

type cellKind int

const (
	nullCell cellKind = iota
	textCell
	numberCell
)

// A cell is NULL, text that must match exactly, or a number that must match within the tolerance.
type cell struct {
	kind   cellKind
	text   string
	number float64
}

func text(s string) cell    { return cell{kind: textCell, text: s} }
func number(n float64) cell { return cell{kind: numberCell, number: n} }

// instant spells midnight as a date, since engines differ in which of the two a truncated date is.
func instant(t time.Time) cell {
	return text(strings.TrimSuffix(t.UTC().Format(time.DateTime+".999999"), " 00:00:00"))
}

func (c cell) String() string {
	switch c.kind {
	case textCell:
		return strconv.Quote(c.text)
	case numberCell:
		return strconv.FormatFloat(c.number, 'f', -1, 64)
	default:
		return "NULL"
	}
}

func (c cell) compare(d cell) int {
	if c.kind == numberCell && d.kind == numberCell && near(c.number, d.number) {
		return 0
	}
	return cmp.Or(cmp.Compare(c.kind, d.kind), strings.Compare(c.text, d.text), cmp.Compare(c.number, d.number))
}

// near holds whole numbers to equality, so that large counts and identifiers cannot be slightly off.
func near(a, b float64) bool {
	whole := a == math.Trunc(a) && b == math.Trunc(b)
	return !whole && math.Abs(a-b) <= tolerance*min(math.Abs(a), math.Abs(b))
}

// agree compares rows in any order, since engines may break ties in an ORDER BY differently.
func agree(want, got answer) error {
	if len(want) != len(got) {
		return fmt.Errorf("it has %d rows where Postgres has %d", len(got), len(want))
	}
	compareRows := func(a, b []cell) int { return slices.CompareFunc(a, b, cell.compare) }
	slices.SortFunc(want, compareRows)
	slices.SortFunc(got, compareRows)
	for i := range want {
		if compareRows(want[i], got[i]) != 0 {
			return fmt.Errorf("it has the row %v where Postgres has %v", got[i], want[i])
		}
	}
	return nil
}

func (a answer) check(want *truth) error { return agree(want.answer(portableCell), a) }

// exactCell keeps every byte, but for floats.
func exactCell(oid uint32, value []byte) cell {
	if oid == pgtype.Float8OID {
		return portableCell(oid, value)
	}
	return text(string(value))
}

var timeLayouts = map[uint32]string{
	pgtype.DateOID:        time.DateOnly,
	pgtype.TimestampOID:   time.DateTime,
	pgtype.TimestamptzOID: time.DateTime + "-07",
}

// portableCell reads Postgres's text for comparison with an engine that has other types and formats.
func portableCell(oid uint32, raw []byte) cell {
	value := string(raw)
	switch oid {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.Float4OID, pgtype.Float8OID, pgtype.NumericOID:
		if n, err := strconv.ParseFloat(value, 64); err == nil {
			return number(n)
		}
	case pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		if t, err := time.Parse(timeLayouts[oid], value); err == nil {
			return instant(t)
		}
	case pgtype.BoolOID:
		return text(strconv.FormatBool(value == "t"))
	}
	return text(value)
}

// binaryCells returns what portableCell is for text.
func binaryCells() func(oid uint32, raw []byte) cell {
	types := pgtype.NewMap()
	return func(oid uint32, raw []byte) cell {
		if t, ok := types.TypeForOID(oid); ok {
			if value, err := t.Codec.DecodeValue(types, oid, pgtype.BinaryFormatCode, raw); err == nil {
				return cellOf(value)
			}
		}
		return text(string(raw))
	}
}

// cellOf takes a value as a driver gives it.
func cellOf(value any) cell {
	switch v := value.(type) {
	case nil:
		return cell{}
	case time.Time:
		return instant(v)
	case int64:
		return number(float64(v))
	case int8, int16, int32, uint8, uint16, uint32, uint64, float32, float64, *big.Int, duckdb.Decimal:
		return portableCell(pgtype.NumericOID, fmt.Append(nil, v))
	case pgtype.Numeric:
		if n, err := v.Float64Value(); err == nil {
			return number(n.Float64)
		}
	}
	return text(fmt.Sprint(value))
}

func cellsOf(values []any) []cell {
	row := make([]cell, len(values))
	for i, value := range values {
		row[i] = cellOf(value)
	}
	return row
}
