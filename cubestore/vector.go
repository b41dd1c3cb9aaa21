package cubestore

import "unsafe"

// A vectorKind is a family of instructions. Each loop that uses one has a plain form too.
type vectorKind uint8

const (
	noVectors vectorKind = iota
	avx2                 // with BMI2
	avx512               // with VBMI2 and VPOPCNTDQ, as since Ice Lake and Zen 4
)

// vectors is the best kind that this processor has. Only tests change it.
var vectors = bestVectors()

// vectorLanes is how many 32-bit values vector code takes at a time.
const vectorLanes = 16

// vectorPart returns how many of n values vector code takes, if it needs a given kind.
func vectorPart(n int, kind vectorKind) int {
	if vectors < kind {
		return 0
	}
	return n &^ (vectorLanes - 1)
}

func address[T any](s []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(s)) }
