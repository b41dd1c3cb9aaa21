package main

import (
	"math"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
)

func TestAgree(t *testing.T) {
	for name, c := range map[string]struct {
		a, b answer
		same bool
	}{
		"order":           {answer{{text("a")}, {cell{}}}, answer{{cell{}}, {text("a")}}, true},
		"rounding":        {answer{{number(0.3)}}, answer{{number(math.Nextafter(0.3, 1))}}, true},
		"a cent":          {answer{{number(1000.01)}}, answer{{number(1000.02)}}, false},
		"large count":     {answer{{number(1e12)}}, answer{{number(1e12 + 1)}}, false},
		"NULL and empty":  {answer{{cell{}}}, answer{{text("")}}, false},
		"NULL and zero":   {answer{{cell{}}}, answer{{number(0)}}, false},
		"missing row":     {answer{{text("a")}, {text("a")}}, answer{{text("a")}}, false},
		"missing column":  {answer{{text("a"), text("b")}}, answer{{text("a")}}, false},
		"other duplicate": {answer{{text("a")}, {text("a")}, {text("b")}}, answer{{text("a")}, {text("b")}, {text("b")}}, false},
	} {
		if err := agree(c.a, c.b); (err == nil) != c.same {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestCuboidIsHeldToTheSameBytes(t *testing.T) {
	result := func(name string, oid uint32, values ...string) transcript {
		messages := []pgproto3.BackendMessage{&pgproto3.RowDescription{Fields: []pgproto3.FieldDescription{{Name: []byte(name), DataTypeOID: oid}}}}
		for _, value := range values {
			messages = append(messages, &pgproto3.DataRow{Values: [][]byte{[]byte(value)}})
		}
		var wire []byte
		for _, message := range messages {
			var err error
			if wire, err = message.Encode(wire); err != nil {
				t.Fatal(err)
			}
		}
		return wire
	}
	postgres := result("sum", pgtype.NumericOID, "1.50", "2")
	want := &truth{transcript: postgres, digest: postgres.digest()}
	if err := result("sum", pgtype.NumericOID, "2", "1.50").check(want); err != nil {
		t.Error(err)
	}
	if err := bareRows(result("total", pgtype.Float8OID, "2", "1.5")).check(want); err != nil {
		t.Error(err)
	}
	for what, got := range map[string]transcript{
		"scale": result("sum", pgtype.NumericOID, "1.5", "2"),
		"name":  result("total", pgtype.NumericOID, "1.50", "2"),
		"type":  result("sum", pgtype.TextOID, "1.50", "2"),
		"count": result("sum", pgtype.NumericOID, "1.50", "2", "2"),
	} {
		if got.check(want) == nil {
			t.Errorf("another %s went unnoticed", what)
		}
	}
}
