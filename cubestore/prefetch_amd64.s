//go:build !purego

#include "textflag.h"

// func prefetchLines(base unsafe.Pointer, size int64, indexes []int)
TEXT ·prefetchLines(SB), NOSPLIT, $0-40
	MOVQ base+0(FP), AX
	MOVQ size+8(FP), BX
	MOVQ indexes_base+16(FP), SI
	MOVQ indexes_len+24(FP), CX
	JMP  test

next:
	MOVQ       (SI), DX
	IMULQ      BX, DX
	PREFETCHT0 (AX)(DX*1)
	PREFETCHT0 31(AX)(DX*1)
	ADDQ       $8, SI

test:
	DECQ CX
	JGE  next
	RET
