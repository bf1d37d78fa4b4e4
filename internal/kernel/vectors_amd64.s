//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Each function is described, and its arguments are checked, in vectors_amd64.go.

#define BROADCAST32(from, x, y) VMOVD from, x; VPBROADCASTD x, y
#define BROADCAST64(from, x, y) VMOVQ from, x; VPBROADCASTQ x, y

// UNPACK8 stores the eight members at R11, of unpacking DX and half width R12.
#define UNPACK8(offset) \
	VMOVDQU     (R11), X0                   \
	VINSERTI128 $1, (R11)(R12*1), Y0, Y0    \
	VPSHUFB     unpacking_bytes(DX), Y0, Y0 \
	VPSRLVD     unpacking_shifts(DX), Y0, Y0 \
	VPAND       unpacking_mask(DX), Y0, Y0  \
	VPADDD      Y1, Y0, Y0                  \
	VMOVDQU     Y0, offset(DI)(AX*4)

TEXT ·unpackAVX2(SB), NOSPLIT, $0-80
	MOVQ values_base+0(FP), DI
	MOVQ values_len+8(FP), R8
	MOVQ data_base+24(FP), SI
	MOVQ data_len+32(FP), R9
	MOVL sign+48(FP), AX
	BROADCAST32(AX, X2, Y2)
	MOVL base+52(FP), AX
	BROADCAST32(AX, X3, Y3)
	XORL AX, AX // values done
	XORL BX, BX // bytes done

group:
	MOVQ    R8, R10 // members in this group
	SUBQ    AX, R10
	JLE     done
	CMPQ    BX, R9
	JGE     done
	MOVBLZX (SI)(BX*1), CX // width
	CMPL    CX, $const_maxVectorWidth
	JHI     done
	LEAQ    1(BX)(CX*2), R13 // where the group ends
	CMPQ    R10, $const_GroupValues
	JLT     short
	MOVL    $const_GroupValues, R10

sized:
	CMPQ   R13, R9
	JGT    done
	IMUL3Q $unpacking__size, CX, DX
	ADDQ   table+56(FP), DX
	VPAND  unpacking_half(DX), Y2, Y1
	VPSUBD Y1, Y3, Y1 // what a member of 0 stands for
	LEAQ   1(SI)(BX*1), R11
	MOVQ   CX, R12
	SHRQ   $1, R12
	UNPACK8(0)
	ADDQ   CX, R11
	UNPACK8(32)
	ADDQ   R10, AX
	MOVQ   R13, BX
	JMP    group

short:
	MOVQ  R10, R13
	IMULQ CX, R13
	ADDQ  $7, R13
	SHRQ  $3, R13
	LEAQ  1(BX)(R13*1), R13
	JMP   sized

done:
	MOVQ AX, unpacked+64(FP)
	MOVQ BX, bytes+72(FP)
	VZEROUPPER
	RET

// RUNNING_SUM adds to each number in Y1 all those before it, and spoils Y2.
#define RUNNING_SUM \
	VPSLLDQ    $4, Y1, Y2        \
	VPADDD     Y2, Y1, Y1        \
	VPSLLDQ    $8, Y1, Y2        \
	VPADDD     Y2, Y1, Y1        \
	VPSHUFD    $0xff, Y1, Y2     \
	VPERM2I128 $0x08, Y2, Y2, Y2 \
	VPADDD     Y2, Y1, Y1

// A row's value is the running sum of the eight rows' steps, less that sum where
// its track starts, plus its track's first; or, if its track started earlier, the
// running sum plus the value before these eight.
TEXT ·accumulateAVX2(SB), NOSPLIT, $0-112
	MOVQ  values_base+0(FP), DI
	MOVQ  values_len+8(FP), CX
	MOVQ  firsts_base+24(FP), R8
	MOVQ  steps_base+48(FP), R9
	MOVQ  starts_base+72(FP), SI
	MOVQ  table+96(FP), R10
	XORL  BX, BX     // firsts taken
	VPXOR Y6, Y6, Y6 // the value before, in every lane
	MOVL  $7, AX
	BROADCAST32(AX, X7, Y7)
	SHRQ  $3, CX
	JZ    done

eight:
	MOVBLZX (SI), AX
	POPCNTL AX, DX
	SHLL    $5, AX
	VMOVDQU (R10)(AX*1), Y0

	// Y1: each row's step, or 0 if it starts a track.
	VPERMD (R9), Y0, Y1
	VPSRAD $31, Y0, Y2
	VPANDN Y1, Y2, Y1

	RUNNING_SUM

	// Y2: what each row adds to that.
	VPSRLD    $3, Y0, Y2
	VPERMD    (R8)(BX*4), Y2, Y2
	VPSRLD    $6, Y0, Y3
	VPERMD    Y1, Y3, Y3
	VPSUBD    Y3, Y2, Y2
	VPSLLD    $1, Y0, Y0
	VBLENDVPS Y0, Y6, Y2, Y2

	VPADDD  Y2, Y1, Y1
	VMOVDQU Y1, (DI)
	VPERMD  Y1, Y7, Y6
	ADDQ    DX, BX
	NEGQ    DX
	LEAQ    32(R9)(DX*4), R9
	ADDQ    $32, DI
	INCQ    SI
	DECQ    CX
	JNZ     eight

done:
	MOVQ BX, firstsTaken+104(FP)
	VZEROUPPER
	RET

TEXT ·closeGapsAVX2(SB), NOSPLIT, $0-40
	MOVQ     gaps_base+0(FP), DI
	MOVQ     gaps_len+8(FP), CX
	MOVQ     base+24(FP), AX
	DECL     AX
	BROADCAST32(AX, X6, Y6) // the number before, in every lane
	MOVL     $7, AX
	BROADCAST32(AX, X7, Y7)
	VPCMPEQD Y5, Y5, Y5     // -1
	VPSRLQ   $32, Y5, Y8
	VPXOR    Y4, Y4, Y4     // sums of the gaps, in 64 bits
	SHRQ     $3, CX
	JMP      test

eight:
	VMOVDQU (DI), Y1
	VPSRLQ  $32, Y1, Y2
	VPAND   Y8, Y1, Y3
	VPADDQ  Y2, Y3, Y3
	VPADDQ  Y3, Y4, Y4
	VPSUBD  Y5, Y1, Y1
	RUNNING_SUM
	VPERMD  Y1, Y7, Y2
	VPADDD  Y6, Y1, Y1
	VPADDD  Y2, Y6, Y6
	VMOVDQU Y1, (DI)
	ADDQ    $32, DI

test:
	DECQ         CX
	JGE          eight
	VEXTRACTI128 $1, Y4, X0
	VPADDQ       X0, X4, X4
	VPSHUFD      $0x4e, X4, X0
	VPADDQ       X0, X4, X4
	VMOVQ        X4, sum+32(FP)
	VZEROUPPER
	RET

TEXT ·scale32AVX2(SB), NOSPLIT, $0-60
	MOVQ values_base+0(FP), DI
	MOVQ offsets_base+24(FP), SI
	MOVQ offsets_len+32(FP), CX
	MOVQ least+48(FP), AX
	BROADCAST32(AX, X1, Y1)
	MOVL unit+56(FP), AX
	BROADCAST32(AX, X2, Y2)
	XORL AX, AX
	JMP  test

eight:
	VPMULLD (SI)(AX*4), Y2, Y0
	VPADDD  Y1, Y0, Y0
	VMOVDQU Y0, (DI)(AX*4)
	ADDQ    $8, AX

test:
	CMPQ AX, CX
	JLT  eight
	VZEROUPPER
	RET

TEXT ·scale64AVX2(SB), NOSPLIT, $0-60
	MOVQ values_base+0(FP), DI
	MOVQ offsets_base+24(FP), SI
	MOVQ offsets_len+32(FP), CX
	MOVQ least+48(FP), AX
	BROADCAST64(AX, X1, Y1)
	MOVL unit+56(FP), AX
	BROADCAST64(AX, X2, Y2)
	XORL AX, AX
	JMP  test

four:
	VPMOVZXDQ (SI)(AX*4), Y0
	VPMULUDQ  Y2, Y0, Y0
	VPADDQ    Y1, Y0, Y0
	VMOVDQU   Y0, (DI)(AX*8)
	ADDQ      $4, AX

test:
	CMPQ AX, CX
	JLT  four
	VZEROUPPER
	RET

// AVX2 cannot convert 64-bit integers. But one within 2^51 of 0, added to the bits
// of the float 1.5 × 2^52, gives the bits of their sum.
TEXT ·divideAVX2(SB), NOSPLIT, $0-32
	MOVQ         numbers_base+0(FP), DI
	MOVQ         numbers_len+8(FP), CX
	VBROADCASTSD by+24(FP), Y2
	MOVQ         $0x4338000000000000, AX
	BROADCAST64(AX, X1, Y1)
	XORL         AX, AX
	JMP          test

four:
	VPADDQ  (DI)(AX*8), Y1, Y0
	VSUBPD  Y1, Y0, Y0
	VDIVPD  Y2, Y0, Y0
	VMOVUPD Y0, (DI)(AX*8)
	ADDQ    $4, AX

test:
	CMPQ AX, CX
	JLT  four
	VZEROUPPER
	RET

// The two filters want value - low <= width, unsigned. AVX2 compares only signed
// numbers, which comes to the same once both sides have their top bit flipped.
// Y1 is low and Y2 is width, both flipped; Y3 is the first row of the eight.

#define BEGIN_WITHIN \
	MOVL  $8, AX            \
	BROADCAST32(AX, X4, Y4) \
	VPXOR Y3, Y3, Y3        \
	XORL  AX, AX            \
	XORL  BX, BX

// KEEP8 appends the rows whose bit in DX is clear to the BX rows at DI.
#define KEEP8 \
	XORL      $0xff, DX        \
	VPMOVZXBD (R10)(DX*8), Y0  \
	VPADDD    Y3, Y0, Y0       \
	VMOVDQU   Y0, (DI)(BX*4)   \
	POPCNTL   DX, DX           \
	ADDQ      DX, BX           \
	VPADDD    Y4, Y3, Y3       \
	ADDQ      $8, AX

TEXT ·within32AVX2(SB), NOSPLIT, $0-80
	MOVQ rows_base+0(FP), DI
	MOVQ column_base+24(FP), SI
	MOVQ column_len+32(FP), CX
	MOVQ table+64(FP), R10
	MOVQ low+48(FP), AX
	BTCL $31, AX
	BROADCAST32(AX, X1, Y1)
	MOVQ width+56(FP), AX
	BTCL $31, AX
	BROADCAST32(AX, X2, Y2)
	BEGIN_WITHIN
	JMP  test

eight:
	VMOVDQU   (SI)(AX*4), Y0
	VPSUBD    Y1, Y0, Y0
	VPCMPGTD  Y2, Y0, Y0
	VMOVMSKPS Y0, DX
	KEEP8

test:
	CMPQ AX, CX
	JLT  eight
	MOVQ BX, kept+72(FP)
	VZEROUPPER
	RET

#define OUTSIDE4(offset, mask) \
	VMOVDQU   offset(SI)(AX*8), Y0 \
	VPSUBQ    Y1, Y0, Y0           \
	VPCMPGTQ  Y2, Y0, Y0           \
	VMOVMSKPD Y0, mask

TEXT ·within64AVX2(SB), NOSPLIT, $0-80
	MOVQ rows_base+0(FP), DI
	MOVQ column_base+24(FP), SI
	MOVQ column_len+32(FP), CX
	MOVQ table+64(FP), R10
	MOVQ low+48(FP), AX
	BTCQ $63, AX
	BROADCAST64(AX, X1, Y1)
	MOVQ width+56(FP), AX
	BTCQ $63, AX
	BROADCAST64(AX, X2, Y2)
	BEGIN_WITHIN
	JMP  test

eight:
	OUTSIDE4(0, DX)
	OUTSIDE4(32, R8)
	SHLL $4, R8
	ORL  R8, DX
	KEEP8

test:
	CMPQ AX, CX
	JLT  eight
	MOVQ BX, kept+72(FP)
	VZEROUPPER
	RET

TEXT ·aboveAVX2(SB), NOSPLIT, $0-52
	MOVQ mask_base+0(FP), DI
	MOVQ column_base+24(FP), SI
	MOVQ column_len+32(FP), CX
	MOVL limit+48(FP), AX
	BROADCAST32(AX, X1, Y1)
	SHRQ $3, CX
	XORL AX, AX
	JMP  test

eight:
	VMOVDQU   (SI), Y0
	VPCMPGTD  Y1, Y0, Y0
	VMOVMSKPS Y0, DX
	MOVB      DX, (DI)(AX*1)
	ADDQ      $32, SI
	INCQ      AX

test:
	CMPQ AX, CX
	JLT  eight
	VZEROUPPER
	RET

TEXT ·setBitsAVX2(SB), NOSPLIT, $0-64
	MOVQ rows_base+0(FP), DI
	MOVQ mask_base+24(FP), SI
	MOVQ mask_len+32(FP), CX
	MOVQ table+48(FP), R10
	SHLQ $3, CX
	BEGIN_WITHIN
	JMP  test

eight:
	MOVBLZX (SI), DX
	INCQ    SI
	XORL    $0xff, DX
	KEEP8

test:
	CMPQ AX, CX
	JLT  eight
	MOVQ BX, kept+56(FP)
	VZEROUPPER
	RET

// The spans begin with the column's last eight values, so that the loop may leave out a ragged end.

#define FOLD32(op, y, x) \
	VEXTRACTI128 $1, y, X0    \
	op           X0, x, x     \
	VPSHUFD      $0x4e, x, X0 \
	op           X0, x, x     \
	VPSHUFD      $0xb1, x, X0 \
	op           X0, x, x     \
	VPXOR        X3, x, x     \
	VMOVD        x, AX

TEXT ·span32AVX2(SB), NOSPLIT, $0-40
	MOVQ    column+0(FP), SI
	MOVQ    rows+8(FP), CX
	MOVQ    flip+16(FP), AX
	BROADCAST32(AX, X3, Y3)
	LEAQ    -32(SI)(CX*4), CX
	VPXOR   (CX), Y3, Y1
	VMOVDQA Y1, Y2

eight:
	VPXOR   (SI), Y3, Y0
	VPMINSD Y0, Y1, Y1
	VPMAXSD Y0, Y2, Y2
	ADDQ    $32, SI
	CMPQ    SI, CX
	JLO     eight

	FOLD32(VPMINSD, Y1, X1)
	MOVQ AX, least+24(FP)
	FOLD32(VPMAXSD, Y2, X2)
	MOVQ AX, most+32(FP)
	VZEROUPPER
	RET

#define MIN64(v, least) VPCMPGTQ v, least, Y6; VBLENDVPD Y6, v, least, least
#define MAX64(v, most) VPCMPGTQ most, v, Y7; VBLENDVPD Y7, v, most, most

#define FOLD64(op, y, other) \
	op(other, y)            \
	VPERMQ $0x4e, y, Y0     \
	op(Y0, y)               \
	VPERMQ $0xb1, y, Y0     \
	op(Y0, y)

TEXT ·span64AVX2(SB), NOSPLIT, $0-32
	MOVQ    column+0(FP), SI
	MOVQ    rows+8(FP), CX
	LEAQ    -64(SI)(CX*8), CX
	VMOVDQU (CX), Y1
	VMOVDQA Y1, Y2
	VMOVDQU 32(CX), Y3
	VMOVDQA Y3, Y4

eight:
	VMOVDQU (SI), Y0
	VMOVDQU 32(SI), Y5
	MIN64(Y0, Y1)
	MAX64(Y0, Y2)
	MIN64(Y5, Y3)
	MAX64(Y5, Y4)
	ADDQ    $64, SI
	CMPQ    SI, CX
	JLO     eight

	FOLD64(MIN64, Y1, Y3)
	FOLD64(MAX64, Y2, Y4)
	VMOVQ X1, least+16(FP)
	VMOVQ X2, most+24(FP)
	VZEROUPPER
	RET

// BITS4 adds to Y0 the bits of four values. Y3 is base, Y4 shift, Y5 its negative and Y6 zero.
#define BITS4(offset) \
	VMOVDQU  offset(SI), Y1 \
	VPSUBQ   Y3, Y1, Y1     \
	VPCMPGTQ Y1, Y6, Y2     \
	VPAND    Y5, Y2, Y2     \
	VPSLLVQ  Y4, Y1, Y1     \
	VPXOR    Y2, Y1, Y1     \
	VPOR     Y1, Y0, Y0

TEXT ·groupBitsAVX2(SB), NOSPLIT, $0-64
	MOVQ   all_base+0(FP), DI
	MOVQ   all_len+8(FP), CX
	MOVQ   values_base+24(FP), SI
	MOVQ   base+48(FP), AX
	BROADCAST64(AX, X3, Y3)
	MOVQ   shift+56(FP), AX
	BROADCAST64(AX, X4, Y4)
	VPXOR  Y6, Y6, Y6
	VPSUBQ Y4, Y6, Y5
	JMP    test

group:
	VPXOR        Y0, Y0, Y0
	BITS4(0)
	BITS4(32)
	BITS4(64)
	BITS4(96)
	VEXTRACTI128 $1, Y0, X1
	VPOR         X1, X0, X0
	VPSHUFD      $0x4e, X0, X1
	VPOR         X1, X0, X0
	VMOVQ        X0, (DI)
	ADDQ         $8, DI
	ADDQ         $128, SI

test:
	DECQ CX
	JGE  group
	VZEROUPPER
	RET

TEXT ·prefetch(SB), NOSPLIT, $0-16
	MOVQ first+0(FP), SI
	MOVQ bytes+8(FP), CX

line:
	PREFETCHT0 (SI)
	ADDQ       $64, SI
	SUBQ       $64, CX
	JGT        line
	RET
