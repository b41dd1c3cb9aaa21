package cubestore

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"
)

// AppendNumericKey appends bytes that compare as numerics do. No such key is a prefix of another.
func AppendNumericKey(dst, value []byte) []byte { return numeric(value).appendKey(dst) }

// AppendNumericText appends a numeric as Postgres prints it.
func AppendNumericText(dst, value []byte) []byte {
	n := numeric(value)
	switch n.sign() {
	case signNaN:
		return append(dst, "NaN"...)
	case signPosInfinity:
		return append(dst, "Infinity"...)
	case signNegInfinity:
		return append(dst, "-Infinity"...)
	case signNegative:
		dst = append(dst, '-')
	}
	top := max(n.weight(), 0)
	dst = strconv.AppendInt(dst, int64(n.digitAt(top)), 10)
	for weight := top - 1; weight >= 0; weight-- {
		dst = appendDigit(dst, n.digitAt(weight))
	}
	if n.scale() == 0 {
		return dst
	}
	dst = append(dst, '.')
	end := len(dst) + n.scale()
	for weight := -1; len(dst) < end; weight-- {
		dst = appendDigit(dst, n.digitAt(weight))
	}
	return dst[:end]
}

// digitAt returns the digit that stands for a power of digitBase.
func (n numeric) digitAt(weight int) int {
	if i := n.weight() - weight; i >= 0 && i < n.digits() {
		return n.digit(i)
	}
	return 0
}

func appendDigit(dst []byte, d int) []byte {
	return append(dst, '0'+byte(d/1000), '0'+byte(d/100%10), '0'+byte(d/10%10), '0'+byte(d%10))
}

// integerNumeric returns n as a numeric, in the room of buf.
func integerNumeric(buf []byte, n int64) numeric {
	var digits [5]uint16
	sign, rest := signPositive, uint64(n)
	if n < 0 {
		sign, rest = signNegative, -rest
	}
	for i := range slices.Backward(digits[:]) {
		digits[i], rest = uint16(rest%digitBase), rest/digitBase
	}
	return appendTrimmed(buf, len(digits)-1, sign, 0, digits[:])[4:]
}

// appendTrimmed is appendNumeric for digits that may start or end with zeros.
func appendTrimmed(dst []byte, weight, sign, scale int, digits []uint16) []byte {
	for ; len(digits) > 0 && digits[0] == 0; weight-- {
		digits = digits[1:]
	}
	for len(digits) > 0 && digits[len(digits)-1] == 0 {
		digits = digits[:len(digits)-1]
	}
	if len(digits) == 0 {
		weight, sign = 0, signPositive
	}
	return appendNumeric(dst, weight, sign, scale, digits)
}

// Over returns each of a column's sums divided by a count, as Postgres's avg gives it: a numeric, or NULL for no values.
// The sums are numerics, or else integers.
func (c Column) Over(numerics bool, counts []int64) Column {
	return Column{len: c.len, encode: func(dst []byte) []byte {
		sums := c.AppendTo(nil)
		var room [32]byte
		for _, count := range counts {
			size := max(int32(binary.BigEndian.Uint32(sums)), 0)
			sum := sums[4:][:size]
			switch sums = sums[4+size:]; {
			case count == 0:
				dst = appendNull(dst)
			case numerics:
				dst = numeric(sum).appendQuotient(dst, count)
			default:
				dst = integerNumeric(room[:0], readInteger(sum)).appendQuotient(dst, count)
			}
		}
		return dst
	}}
}

// Postgres gives a quotient so many significant decimals, or the dividend's scale if that is more, up to a limit.
const quotientDecimals, maxQuotientScale = 16, 1000

// appendQuotient appends n over a positive number, with its length. A half rounds away from zero.
func (n numeric) appendQuotient(dst []byte, divisor int64) []byte {
	if n.sign() != signPositive && n.sign() != signNegative {
		return appendValue(dst, n)
	}
	var room [32]byte
	d := integerNumeric(room[:0], divisor)
	magnitude := n.weight() - d.weight()
	if n.digitAt(n.weight()) <= d.digit(0) {
		magnitude--
	}
	scale := min(max(quotientDecimals-4*magnitude, n.scale(), 0), maxQuotientScale)

	// The first digit is there to take a carry, and the last has the decimal that decides the rounding.
	top, bottom := max(n.weight(), 0)+1, -(scale/4 + 1)
	digits, rest := make([]uint16, 0, 16), uint64(0)
	for weight := top; weight >= bottom; weight-- {
		high, low := bits.Mul64(rest, digitBase)
		low, over := bits.Add64(low, uint64(n.digitAt(weight)), 0)
		var digit uint64
		digit, rest = bits.Div64(high+over, low, uint64(divisor))
		digits = append(digits, uint16(digit))
	}
	last, unit := len(digits)-1, [...]uint16{digitBase, 1000, 100, 10}[scale%4]
	digits[last] = (digits[last] + unit/2) / unit * unit
	for i := last; digits[i] >= digitBase; i-- {
		digits[i] -= digitBase
		digits[i-1]++
	}
	return appendTrimmed(dst, top, n.sign(), scale, digits)
}
