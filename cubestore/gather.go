package cubestore

import (
	"encoding/binary"
	"unsafe"
)

// gather sets dst[i] to the value at cells[i].
func gather[T integer](dst []T, c *column, cells []int32) {
	dst = dst[:len(cells)]
	if c.Bits == 0 {
		fill(dst, T(c.Base))
		return
	}
	data, base, width, mask := c.Data.bytes, c.Base, uint(c.Bits), uint64(1)<<c.Bits-1
	for len(cells) > 0 {
		done, plain := 0, len(cells)
		if n := vectorPart(len(cells), avx512); n > 0 && width <= 32 {
			if unsafe.Sizeof(dst[0]) == 4 {
				done = gather32AVX512(address(dst), address(cells), n, address(data), len(data), int(width), base)
			} else {
				done = gather64AVX512(address(dst), address(cells), n, address(data), len(data), int(width), base)
			}
			plain = min(plain, done+8*vectorLanes) // cells that are far apart tend to stay so
		}
		own := dst[done:plain]
		for i, cell := range cells[done:plain] {
			bit := uint(cell) * width
			own[i] = T(base + int64(binary.LittleEndian.Uint64(data[bit>>3:bit>>3+8])>>(bit&7)&mask))
		}
		dst, cells = dst[plain:], cells[plain:]
	}
}

// gathered returns the values at cells.
func gathered(mem *arena, c *column, cells []int32) []int32 {
	values := alloc[int32](mem, len(cells))
	gather(values, c, cells)
	return values
}

// sequence returns 0 to n-1.
func sequence(mem *arena, n int) []int32 {
	s := alloc[int32](mem, n)
	countUp(s, 0)
	return s
}

// countUp fills dst with consecutive numbers.
func countUp(dst []int32, first int32) {
	n := vectorPart(len(dst), avx2)
	if n > 0 {
		countUpAVX2(address(dst), n, first)
	}
	for i := n; i < len(dst); i++ {
		dst[i] = first + int32(i)
	}
}

// shiftIn appends a digit to each key.
func shiftIn(keys, digits []int32, radix int32) {
	digits, n := digits[:len(keys)], vectorPart(len(keys), avx2)
	if n > 0 {
		shiftInAVX2(address(keys), address(digits), n, radix)
	}
	for i := n; i < len(keys); i++ {
		keys[i] = keys[i]*radix + digits[i]
	}
}
