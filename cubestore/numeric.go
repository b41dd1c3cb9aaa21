package cubestore

import (
	"encoding/binary"
	"slices"
)

// A numeric is a value in Postgres's binary format: four 16-bit header fields, then digits in base 10000.
type numeric []byte

const (
	digitBase = 10000

	signPositive    = 0x0000
	signNegative    = 0x4000
	signNaN         = 0xC000
	signPosInfinity = 0xD000
	signNegInfinity = 0xF000

	// infinityScale is the display scale that Postgres sends, and ignores on receipt, for an infinity.
	infinityScale = 32
)

func (n numeric) word(i int) int  { return int(binary.BigEndian.Uint16(n[2*i:])) }
func (n numeric) digits() int     { return n.word(0) }
func (n numeric) weight() int     { return int(int16(n.word(1))) } // of the first digit
func (n numeric) sign() int       { return n.word(2) }
func (n numeric) scale() int      { return n.word(3) }
func (n numeric) digit(i int) int { return n.word(4 + i) }

func (n numeric) valid() bool {
	if len(n) < 8 || len(n) != 8+2*n.digits() {
		return false
	}
	for i := range n.digits() {
		if n.digit(i) >= digitBase {
			return false
		}
	}
	return slices.Contains([]int{signPositive, signNegative, signNaN, signPosInfinity, signNegInfinity}, n.sign())
}

// appendKey appends bytes that compare as the numbers do, with NaN greatest.
func (n numeric) appendKey(dst []byte) []byte {
	const negInfinity, negative, zero, positive, posInfinity, nan = 0, 1, 2, 3, 4, 5
	switch n.sign() {
	case signNegInfinity:
		return append(dst, negInfinity)
	case signPosInfinity:
		return append(dst, posInfinity)
	case signNaN:
		return append(dst, nan)
	}
	lo, hi := 0, n.digits()
	for lo < hi && n.digit(lo) == 0 {
		lo++
	}
	for lo < hi && n.digit(hi-1) == 0 {
		hi--
	}
	if lo == hi {
		return append(dst, zero)
	}
	class, flip := byte(positive), uint32(0)
	if n.sign() == signNegative {
		class, flip = negative, ^flip
	}
	dst = binary.BigEndian.AppendUint32(append(dst, class), uint32(n.weight()-lo+1<<20)^flip)
	for i := lo; i < hi; i++ {
		dst = binary.BigEndian.AppendUint16(dst, uint16(n.digit(i)+1)^uint16(flip))
	}
	return binary.BigEndian.AppendUint16(dst, uint16(flip)) // sorts a prefix nearer to zero
}

func appendNumeric(dst []byte, weight, sign, scale int, digits []uint16) []byte {
	dst = binary.BigEndian.AppendUint32(dst, uint32(8+2*len(digits)))
	for _, word := range [...]int{len(digits), weight, sign, scale} {
		dst = binary.BigEndian.AppendUint16(dst, uint16(word))
	}
	for _, d := range digits {
		dst = binary.BigEndian.AppendUint16(dst, d)
	}
	return dst
}

// An exact sum is kept in limbs of eight decimal digits. A limb has room for the carries of maxRows terms,
// so cells merge by plain addition and carrying waits until the output.
const (
	limbBase = digitBase * digitBase
	maxLimbs = 64
	// maxExponent keeps a sum clear of the largest numeric.
	maxExponent = 16000
)

// The lanes of an exact sum.
const (
	scaleLane     = termLane + iota
	aboveLane     // counts +Infinity and NaN
	belowLane     // counts -Infinity and NaN
	firstLimbLane // the least significant
)

func (a *accumulator) addDecimal(cell int32, v []byte) {
	if a.typ == Int64 {
		for exponent, rest := 0, readInteger(v); rest != 0; exponent, rest = exponent+1, rest/limbBase {
			a.addLimb(cell, exponent, rest%limbBase)
		}
		return
	}
	a.addNumeric(cell, v)
}

func (a *accumulator) addNumeric(cell int32, n numeric) {
	switch n.sign() {
	case signNaN:
		a.lanes[aboveLane].add(cell, 1)
		a.lanes[belowLane].add(cell, 1)
	case signPosInfinity:
		a.lanes[aboveLane].add(cell, 1)
	case signNegInfinity:
		a.lanes[belowLane].add(cell, 1)
	default:
		a.lanes[scaleLane].raise(cell, int64(n.scale()))
		for i := range n.digits() {
			weight, term := n.weight()-i, int64(n.digit(i))
			if weight&1 != 0 {
				term *= digitBase
			}
			if n.sign() == signNegative {
				term = -term
			}
			a.addLimb(cell, weight>>1, term)
		}
	}
}

func (a *accumulator) addLimb(cell int32, exponent int, term int64) {
	if term == 0 {
		return
	}
	if len(a.limbs) == 0 {
		a.exponent = exponent
	}
	if exponent > maxExponent || max(exponent+1, a.exponent+len(a.limbs))-min(exponent, a.exponent) > maxLimbs {
		*a.lanes[strainLane].cell(cell) = maxStrain
		return
	}
	for ; exponent < a.exponent; a.exponent-- {
		a.limbs = slices.Insert(a.limbs, 0, newLane(a.mem, mergeAdd))
	}
	for exponent >= a.exponent+len(a.limbs) {
		a.limbs = append(a.limbs, newLane(a.mem, mergeAdd))
	}
	a.limbs[exponent-a.exponent].add(cell, term)
}

func appendDecimalSum(dst []byte, lanes [][]int64, row, exponent int) []byte {
	switch above, below := lanes[aboveLane][row] > 0, lanes[belowLane][row] > 0; {
	case above && below:
		return appendNumeric(dst, 0, signNaN, 0, nil)
	case above:
		return appendNumeric(dst, 0, signPosInfinity, infinityScale, nil)
	case below:
		return appendNumeric(dst, 0, signNegInfinity, infinityScale, nil)
	}
	const carryLimbs = 2
	var buf [2 * (maxLimbs + carryLimbs)]uint16
	limbs := lanes[firstLimbLane:]
	digits, sign := buf[:2*(len(limbs)+carryLimbs)], signPositive
	if !carry(digits, limbs, row, 1) {
		carry(digits, limbs, row, -1)
		sign = signNegative
	}
	return appendTrimmed(dst, 2*exponent+len(digits)-1, sign, int(max(lanes[scaleLane][row], 0)), digits)
}

// carry fills digits, most significant first, with sign times a row's sum, unless that is negative.
func carry(digits []uint16, limbs [][]int64, row int, sign int64) bool {
	var rest int64
	for i := range len(digits) / 2 {
		if i < len(limbs) {
			rest += sign * limbs[i][row]
		}
		limb := rest % limbBase
		if rest /= limbBase; limb < 0 {
			limb, rest = limb+limbBase, rest-1
		}
		at := len(digits) - 2*i
		digits[at-2], digits[at-1] = uint16(limb/digitBase), uint16(limb%digitBase)
	}
	return rest == 0
}
