//go:build !purego

#include "textflag.h"

// COMBINE sets CX blocks at DI to OP of those at SI and DX.
#define COMBINE(OP) \
	SHLQ $6, CX \
	XORQ AX, AX \
loop: \
	VMOVDQU64 (DX)(AX*1), Z0 \
	OP        (SI)(AX*1), Z0, Z0 \
	VMOVDQU64 Z0, (DI)(AX*1) \
	ADDQ      $64, AX \
	CMPQ      AX, CX \
	JLT       loop \
	VZEROUPPER

// func orAVX512(dst, a, b unsafe.Pointer, blocks int)
TEXT ·orAVX512(SB), NOSPLIT, $0-32
	MOVQ dst+0(FP), DI
	MOVQ a+8(FP), SI
	MOVQ b+16(FP), DX
	MOVQ blocks+24(FP), CX
	COMBINE(VPORQ)
	RET

// func andAVX512(dst, a, b unsafe.Pointer, blocks int)
TEXT ·andAVX512(SB), NOSPLIT, $0-32
	MOVQ dst+0(FP), DI
	MOVQ a+8(FP), SI
	MOVQ b+16(FP), DX
	MOVQ blocks+24(FP), CX
	COMBINE(VPANDQ)
	RET

// func andNotAVX512(dst, a, b unsafe.Pointer, blocks int)
TEXT ·andNotAVX512(SB), NOSPLIT, $0-32
	MOVQ dst+0(FP), DI
	MOVQ a+8(FP), SI
	MOVQ b+16(FP), DX
	MOVQ blocks+24(FP), CX
	COMBINE(VPANDNQ)
	RET

// COUNT sets AX to the bits of CX blocks at SI, and does AFTER to each.
#define COUNT(AFTER) \
	VPXORQ Z1, Z1, Z1 \
	VPXORQ Z2, Z2, Z2 \
loop: \
	VPOPCNTQ (SI), Z0 \
	AFTER \
	VPADDQ   Z0, Z1, Z1 \
	ADDQ     $64, SI \
	DECQ     CX \
	JGT      loop \
	VEXTRACTI64X4 $1, Z1, Y0 \
	VPADDQ        Y0, Y1, Y1 \
	VEXTRACTI128  $1, Y1, X0 \
	VPADDQ        X0, X1, X1 \
	VPSHUFD       $0x4e, X1, X0 \
	VPADDQ        X0, X1, X1 \
	VMOVQ         X1, AX \
	VZEROUPPER

#define CLEAR VMOVDQU64 Z2, (SI)

// func countAVX512(words unsafe.Pointer, blocks int) int
TEXT ·countAVX512(SB), NOSPLIT, $0-24
	MOVQ words+0(FP), SI
	MOVQ blocks+8(FP), CX
	COUNT(NOP)
	MOVQ AX, ret+16(FP)
	RET

// func drainAVX512(words unsafe.Pointer, blocks int) int
TEXT ·drainAVX512(SB), NOSPLIT, $0-24
	MOVQ words+0(FP), SI
	MOVQ blocks+8(FP), CX
	COUNT(CLEAR)
	MOVQ AX, ret+16(FP)
	RET

// func orPackedAVX512(dst, masks, packed unsafe.Pointer, blocks int) int
TEXT ·orPackedAVX512(SB), NOSPLIT, $0-40
	MOVQ dst+0(FP), DI
	MOVQ masks+8(FP), SI
	MOVQ packed+16(FP), DX
	MOVQ blocks+24(FP), CX

loop:
	KMOVQ       (SI), K1
	POPCNTQ     (SI), AX
	VMOVDQU64   (DX), Z0
	PREFETCHT0  2048(DX)
	VPEXPANDB.Z Z0, K1, Z0
	VPORQ       (DI), Z0, Z0
	VMOVDQU64   Z0, (DI)
	ADDQ        AX, DX
	ADDQ        $8, SI
	ADDQ        $64, DI
	DECQ        CX
	JGT         loop

	SUBQ packed+16(FP), DX
	MOVQ DX, ret+32(FP)
	VZEROUPPER
	RET

// func packAVX512(words, masks, packed unsafe.Pointer, blocks int) int
TEXT ·packAVX512(SB), NOSPLIT, $0-40
	MOVQ words+0(FP), DI
	MOVQ masks+8(FP), SI
	MOVQ packed+16(FP), DX
	MOVQ blocks+24(FP), CX

loop:
	VMOVDQU64   (DI), Z0
	VPTESTMB    Z0, Z0, K1
	VPCOMPRESSB Z0, K1, Z0
	KMOVQ       K1, AX
	VMOVDQU64   Z0, (DX)
	MOVQ        AX, (SI)
	POPCNTQ     AX, AX
	ADDQ        AX, DX
	ADDQ        $8, SI
	ADDQ        $64, DI
	DECQ        CX
	JGT         loop

	SUBQ packed+16(FP), DX
	MOVQ DX, ret+32(FP)
	VZEROUPPER
	RET

DATA wordNumbers<>+0(SB)/8, $0x0706050403020100
GLOBL wordNumbers<>(SB), RODATA|NOPTR, $8

// func squeezeAVX512(words, kept, indexes unsafe.Pointer, blocks int) int
TEXT ·squeezeAVX512(SB), NOSPLIT, $0-40
	MOVQ         words+0(FP), SI
	MOVQ         kept+8(FP), DI
	MOVQ         indexes+16(FP), DX
	MOVQ         blocks+24(FP), CX
	VPMOVZXBD    wordNumbers<>(SB), Y2
	MOVL         $8, AX
	VPBROADCASTD AX, Y3
	XORL         AX, AX

loop:
	VMOVDQU64     (SI), Z0
	VPTESTMQ      Z0, Z0, K1
	VPCOMPRESSQ   Z0, K1, Z0
	VPCOMPRESSD.Z Y2, K1, Y1
	VMOVDQU64     Z0, (DI)(AX*8)
	VMOVDQU       Y1, (DX)(AX*4)
	KMOVW         K1, BX
	POPCNTL       BX, BX
	ADDQ          BX, AX
	VPADDD        Y3, Y2, Y2
	ADDQ          $64, SI
	DECQ          CX
	JGT           loop

	MOVQ AX, ret+32(FP)
	VZEROUPPER
	RET

// LOAD128 sets Z3 and Z4 to the first DX bytes at BX, up to 128, and to zeros after those.
#define LOAD128 \
	MOVQ       $-1, R12 \
	BZHIQ      DX, R12, R13 \
	KMOVQ      R13, K2 \
	VMOVDQU8.Z (BX), K2, Z3 \
	XORL       R13, R13 \
	SUBQ       $64, DX \
	CMOVQLT    R13, DX \
	BZHIQ      DX, R12, R13 \
	KMOVQ      R13, K2 \
	VMOVDQU8.Z 64(BX), K2, Z4

// func keepAVX512(cells, tuples unsafe.Pointer, n int, set unsafe.Pointer, words int, first int32) (kept int)
TEXT ·keepAVX512(SB), NOSPLIT, $0-56
	MOVQ         cells+0(FP), DI
	MOVQ         tuples+8(FP), SI
	MOVQ         n+16(FP), CX
	MOVQ         set+24(FP), BX
	MOVQ         words+32(FP), DX
	SHLQ         $3, DX
	LOAD128
	MOVL         first+40(FP), AX
	VPBROADCASTD AX, Z5
	MOVL         $1024, AX
	VPBROADCASTD AX, Z6
	MOVL         $1, AX
	VPBROADCASTD AX, Z7
	XORQ         AX, AX
	XORQ         DX, DX

loop:
	VMOVDQU32   (SI)(AX*4), Z0
	VPSUBD      Z5, Z0, Z0
	VPCMPUD     $1, Z6, Z0, K1
	VPSRLD      $5, Z0, Z1
	VPERMI2D    Z4, Z3, Z1
	VPRORVD     Z0, Z1, Z1
	VPTESTMD    Z7, Z1, K1, K1
	VMOVDQU32   (DI)(AX*4), Z2
	VPCOMPRESSD Z2, K1, Z2
	VMOVDQU32   Z2, (DI)(DX*4)
	KMOVW       K1, BX
	POPCNTL     BX, BX
	ADDQ        BX, DX
	ADDQ        $16, AX
	CMPQ        AX, CX
	JLT         loop

	MOVQ DX, kept+48(FP)
	VZEROUPPER
	RET

// func placeAVX512(ends, short, rows, counts, starts, longs unsafe.Pointer, n int, data unsafe.Pointer, last, width, most int) int
TEXT ·placeAVX512(SB), NOSPLIT, $0-96
	MOVQ ends+0(FP), R8
	MOVQ short+8(FP), DI
	MOVQ rows+16(FP), R9
	MOVQ counts+24(FP), R10
	MOVQ starts+32(FP), R11
	MOVQ longs+40(FP), R12
	MOVQ data+56(FP), SI
	MOVL $-1, R14
	XORL R13, R13
	XORL CX, CX

loop:
	MOVQ       128(R11)(CX*8), DX
	PREFETCHT0 (SI)(DX*1)
	MOVW       CX, (R12)
	MOVL       (R10)(CX*4), BX
	MOVQ       (R11)(CX*8), DX
	CMPQ       BX, most+80(FP)
	CMOVQHI    R13, BX
	LEAQ       2(R12), AX
	CMOVQHI    AX, R12
	CMPQ       DX, last+64(FP)
	JHI        outside
	IMULQ      width+72(FP), BX
	BZHIL      BX, R14, AX
	KMOVD      AX, K1
	VMOVDQU8.Z (SI)(DX*1), K1, Y0
	MOVL       (R9)(CX*4), AX
	LEAQ       (AX)(AX*2), AX
	MOVQ       (R8)(AX*8), DX
	VMOVDQU8   Y0, K1, (DI)(DX*1)
	PREFETCHT0 96(DI)(DX*1)
	ADDQ       BX, DX
	MOVQ       DX, (R8)(AX*8)
	INCQ       CX
	CMPQ       CX, n+48(FP)
	JLT        loop

	SUBQ longs+40(FP), R12
	SHRQ $1, R12
	MOVQ R12, ret+88(FP)
	VZEROUPPER
	RET

outside:
	MOVQ $-1, ret+88(FP)
	VZEROUPPER
	RET

// GATHER reads the R10-bit values of the R11 cells at SI from the R8 bytes at R9, and leaves in AX how many it did.
// Those of 16 cells must lie in the 128 bytes from the first one's: Z11 is the furthest cell that does. Each is then
// cut out of two neighbouring doublewords, and handed to STORE in Z1.
#define GATHER(STORE) \
	VPBROADCASTD R10, Z10 \
	MOVL         $984, AX \
	XORL         DX, DX \
	DIVL         R10 \
	VPBROADCASTD AX, Z11 \
	MOVQ         $-1, AX \
	BZHIQ        R10, AX, AX \
	VPBROADCASTD AX, Z12 \
	MOVL         $1, AX \
	VPBROADCASTD AX, Z14 \
	XORQ         AX, AX \
loop: \
	VMOVDQU32    (SI)(AX*4), Z0 \
	VPSUBD.BCST  (SI)(AX*4), Z0, Z0 \
	VPCMPUD      $6, Z11, Z0, K1 \
	KORTESTW     K1, K1 \
	JNE          done \
	MOVL         (SI)(AX*4), CX \
	IMULQ        R10, CX \
	MOVQ         CX, BX \
	SHRQ         $3, BX \
	MOVQ         R8, DX \
	SUBQ         BX, DX \
	ADDQ         R9, BX \
	CMPQ         DX, $128 \
	JLT          nearEnd \
	VMOVDQU32    (BX), Z3 \
	VMOVDQU32    64(BX), Z4 \
cut: \
	ANDL         $7, CX \
	VPBROADCASTD CX, Z1 \
	VPMULLD      Z10, Z0, Z0 \
	VPADDD       Z1, Z0, Z0 \
	VPSRLD       $5, Z0, Z1 \
	VPADDD       Z14, Z1, Z2 \
	VPERMI2D     Z4, Z3, Z1 \
	VPERMI2D     Z4, Z3, Z2 \
	VPSHRDVD     Z0, Z2, Z1 \
	VPANDD       Z12, Z1, Z1 \
	STORE \
	ADDQ         $16, AX \
	CMPQ         AX, R11 \
	JLT          loop \
	JMP          done \
nearEnd: \
	TESTQ        DX, DX \
	JLE          done \
	LOAD128 \
	JMP          cut \
done: \
	VZEROUPPER

#define STORE32 \
	VPADDD    Z13, Z1, Z1 \
	VMOVDQU32 Z1, (DI)(AX*4)

#define STORE64 \
	VEXTRACTI64X4 $1, Z1, Y2 \
	VPMOVZXDQ     Y1, Z1 \
	VPMOVZXDQ     Y2, Z2 \
	VPADDQ        Z13, Z1, Z1 \
	VPADDQ        Z13, Z2, Z2 \
	VMOVDQU64     Z1, (DI)(AX*8) \
	VMOVDQU64     Z2, 64(DI)(AX*8)

// func gather32AVX512(dst, cells unsafe.Pointer, n int, data unsafe.Pointer, size, width int, base int64) (done int)
TEXT ·gather32AVX512(SB), NOSPLIT, $0-64
	MOVQ         dst+0(FP), DI
	MOVQ         cells+8(FP), SI
	MOVQ         n+16(FP), R11
	MOVQ         data+24(FP), R9
	MOVQ         size+32(FP), R8
	MOVQ         width+40(FP), R10
	MOVQ         base+48(FP), AX
	VPBROADCASTD AX, Z13
	GATHER(STORE32)
	MOVQ         AX, done+56(FP)
	RET

// func gather64AVX512(dst, cells unsafe.Pointer, n int, data unsafe.Pointer, size, width int, base int64) (done int)
TEXT ·gather64AVX512(SB), NOSPLIT, $0-64
	MOVQ         dst+0(FP), DI
	MOVQ         cells+8(FP), SI
	MOVQ         n+16(FP), R11
	MOVQ         data+24(FP), R9
	MOVQ         size+32(FP), R8
	MOVQ         width+40(FP), R10
	MOVQ         base+48(FP), AX
	VPBROADCASTQ AX, Z13
	GATHER(STORE64)
	MOVQ         AX, done+56(FP)
	RET
