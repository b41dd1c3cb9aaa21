//go:build !purego

#include "textflag.h"

// COMBINE sets CX blocks at DI to OP of those at SI and DX.
#define COMBINE(OP) \
	SHLQ $6, CX \
	XORQ AX, AX \
loop: \
	VMOVDQU (DX)(AX*1), Y0 \
	VMOVDQU 32(DX)(AX*1), Y1 \
	OP      (SI)(AX*1), Y0, Y0 \
	OP      32(SI)(AX*1), Y1, Y1 \
	VMOVDQU Y0, (DI)(AX*1) \
	VMOVDQU Y1, 32(DI)(AX*1) \
	ADDQ    $64, AX \
	CMPQ    AX, CX \
	JLT     loop \
	VZEROUPPER

// func orAVX2(dst, a, b unsafe.Pointer, blocks int)
TEXT ·orAVX2(SB), NOSPLIT, $0-32
	MOVQ dst+0(FP), DI
	MOVQ a+8(FP), SI
	MOVQ b+16(FP), DX
	MOVQ blocks+24(FP), CX
	COMBINE(VPOR)
	RET

// func andAVX2(dst, a, b unsafe.Pointer, blocks int)
TEXT ·andAVX2(SB), NOSPLIT, $0-32
	MOVQ dst+0(FP), DI
	MOVQ a+8(FP), SI
	MOVQ b+16(FP), DX
	MOVQ blocks+24(FP), CX
	COMBINE(VPAND)
	RET

// func andNotAVX2(dst, a, b unsafe.Pointer, blocks int)
TEXT ·andNotAVX2(SB), NOSPLIT, $0-32
	MOVQ dst+0(FP), DI
	MOVQ a+8(FP), SI
	MOVQ b+16(FP), DX
	MOVQ blocks+24(FP), CX
	COMBINE(VPANDN)
	RET

// The number of bits in each value of a nibble.
DATA nibbleBits<>+0(SB)/8, $0x0302020102010100
DATA nibbleBits<>+8(SB)/8, $0x0403030203020201
GLOBL nibbleBits<>(SB), RODATA|NOPTR, $16

// COUNT sets each byte of a register to the bits of that byte of the vector at an offset from SI.
#define COUNT(offset, into) \
	VMOVDQU offset(SI), Y0 \
	VPSRLW  $4, Y0, Y1 \
	VPAND   Y6, Y0, Y0 \
	VPAND   Y6, Y1, Y1 \
	VPSHUFB Y0, Y7, Y0 \
	VPSHUFB Y1, Y7, Y1 \
	VPADDB  Y0, Y1, into

// func countAVX2(words unsafe.Pointer, blocks int) int
TEXT ·countAVX2(SB), NOSPLIT, $0-24
	MOVQ           words+0(FP), SI
	MOVQ           blocks+8(FP), CX
	VBROADCASTI128 nibbleBits<>(SB), Y7
	MOVQ           $0x0f, AX
	VMOVQ          AX, X6
	VPBROADCASTB   X6, Y6
	VPXOR          Y5, Y5, Y5
	VPXOR          Y4, Y4, Y4

loop:
	COUNT(0, Y2)
	COUNT(32, Y3)
	VPADDB  Y2, Y3, Y3
	VPSADBW Y5, Y3, Y3
	VPADDQ  Y3, Y4, Y4
	ADDQ    $64, SI
	DECQ    CX
	JGT     loop

	VEXTRACTI128 $1, Y4, X0
	VPADDQ       X0, X4, X4
	VPSHUFD      $0x4e, X4, X0
	VPADDQ       X0, X4, X4
	VMOVQ        X4, ret+16(FP)
	VZEROUPPER
	RET

// UNPACK fills a register with copies of the word whose mask is at an offset from SI, and moves DX past its bytes.
#define UNPACK(offset, into) \
	MOVBLZX      offset(SI), AX \
	VPBROADCASTQ (DX), into \
	VPBROADCASTQ (R8)(AX*8), Y4 \
	POPCNTL      AX, AX \
	ADDQ         AX, DX \
	VPSHUFB      Y4, into, into

// func orPackedAVX2(dst, masks, packed unsafe.Pointer, blocks int, shuffles *[256]uint64) int
TEXT ·orPackedAVX2(SB), NOSPLIT, $0-48
	MOVQ dst+0(FP), DI
	MOVQ masks+8(FP), SI
	MOVQ packed+16(FP), DX
	MOVQ blocks+24(FP), CX
	MOVQ shuffles+32(FP), R8
	ADDQ CX, CX

loop:
	UNPACK(0, Y0)
	UNPACK(1, Y1)
	UNPACK(2, Y2)
	UNPACK(3, Y3)
	VPBLENDD $0x0c, Y1, Y0, Y0
	VPBLENDD $0xc0, Y3, Y2, Y2
	VPBLENDD $0xf0, Y2, Y0, Y0
	VPOR     (DI), Y0, Y0
	VMOVDQU  Y0, (DI)
	ADDQ     $4, SI
	ADDQ     $32, DI
	DECQ     CX
	JGT      loop

	SUBQ packed+16(FP), DX
	MOVQ DX, ret+40(FP)
	VZEROUPPER
	RET

DATA laneNumbers<>+0(SB)/8, $0x0706050403020100
GLOBL laneNumbers<>(SB), RODATA|NOPTR, $8

// func countUpAVX2(dst unsafe.Pointer, n int, first int32)
TEXT ·countUpAVX2(SB), NOSPLIT, $0-20
	MOVQ         dst+0(FP), DI
	MOVQ         n+8(FP), CX
	MOVL         first+16(FP), AX
	VMOVD        AX, X0
	VPBROADCASTD X0, Y0
	VPMOVZXBD    laneNumbers<>(SB), Y1
	VPADDD       Y1, Y0, Y0
	MOVL         $8, AX
	VMOVD        AX, X1
	VPBROADCASTD X1, Y1

loop:
	VMOVDQU Y0, (DI)
	VPADDD  Y1, Y0, Y0
	ADDQ    $32, DI
	SUBQ    $8, CX
	JGT     loop
	VZEROUPPER
	RET

// func shiftInAVX2(keys, digits unsafe.Pointer, n int, radix int32)
TEXT ·shiftInAVX2(SB), NOSPLIT, $0-28
	MOVQ         keys+0(FP), DI
	MOVQ         digits+8(FP), SI
	MOVQ         n+16(FP), CX
	MOVL         radix+24(FP), AX
	VMOVD        AX, X2
	VPBROADCASTD X2, Y2

loop:
	VPMULLD (DI), Y2, Y0
	VPMULLD 32(DI), Y2, Y1
	VPADDD  (SI), Y0, Y0
	VPADDD  32(SI), Y1, Y1
	VMOVDQU Y0, (DI)
	VMOVDQU Y1, 32(DI)
	ADDQ    $64, DI
	ADDQ    $64, SI
	SUBQ    $16, CX
	JGT     loop
	VZEROUPPER
	RET

// SET sets bit AX at DI, given 1 in R8. It gives up if AX is not less than R9.
#define SET \
	CMPQ  AX, R9 \
	JCC   outside \
	SHLXL AX, R8, BX \
	SHRL  $5, AX \
	ORL   BX, (DI)(AX*4)

#define OFFSET(at) \
	MOVWLZX at(SI), AX \
	SUBL    DX, AX \
	SET

// func setOffsetsBMI2(words unsafe.Pointer, limit int, offsets unsafe.Pointer, size, less int) (ok bool)
TEXT ·setOffsetsBMI2(SB), NOSPLIT, $0-41
	MOVQ words+0(FP), DI
	MOVQ limit+8(FP), R9
	MOVQ offsets+16(FP), SI
	MOVQ size+24(FP), CX
	MOVQ less+32(FP), DX
	MOVL $1, R8
	LEAQ -8(SI)(CX*1), CX

	// The last round may overlap the one before, which spares a loop for the remainder.
loop:
	CMPQ    SI, CX
	CMOVQHI CX, SI
	OFFSET(0)
	OFFSET(2)
	OFFSET(4)
	OFFSET(6)
	CMPQ    SI, CX
	LEAQ    8(SI), SI
	JCS     loop
	MOVB    $1, ok+40(FP)
	RET

outside:
	MOVB $0, ok+40(FP)
	RET

// func setBareBMI2(words unsafe.Pointer, limit int, list unsafe.Pointer, size, width int, mask uint32) (least, most uint32)
TEXT ·setBareBMI2(SB), NOSPLIT, $0-56
	MOVQ words+0(FP), DI
	MOVQ limit+8(FP), R9
	MOVQ list+16(FP), SI
	MOVQ size+24(FP), CX
	MOVQ width+32(FP), DX
	MOVL mask+40(FP), R10
	MOVL $1, R8
	MOVL $-1, R11
	XORL R12, R12
	ADDQ SI, CX

loop:
	MOVL    (SI), AX
	ANDL    R10, AX
	CMPL    AX, R11
	CMOVLCS AX, R11
	CMPL    AX, R12
	CMOVLHI AX, R12
	SET
	ADDQ    DX, SI
	CMPQ    SI, CX
	JCS     loop

outside:
	MOVL R11, least+48(FP)
	MOVL R12, most+52(FP)
	RET
