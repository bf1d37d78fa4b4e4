//go:build !purego

#include "textflag.h"

// It is described, and its arguments are checked, in vectors_amd64.go.

#define BROADCAST_AX(x, y) VMOVD AX, x; VPBROADCASTD x, y

TEXT ·lookUpAVX2(SB), NOSPLIT, $0-116
	MOVQ states_base+0(FP), DI
	MOVQ states_len+8(FP), CX
	MOVQ lon_base+24(FP), R8
	MOVQ lat_base+48(FP), R9
	MOVQ all_base+72(FP), SI
	MOVL west+96(FP), AX
	BROADCAST_AX(X4, Y4)
	MOVL south+100(FP), AX
	BROADCAST_AX(X5, Y5)
	MOVL shift+104(FP), AX
	BROADCAST_AX(X6, Y6)
	MOVL rows+112(FP), AX
	BROADCAST_AX(X7, Y7)
	MOVL columns+108(FP), AX
	BROADCAST_AX(X8, Y8)
	INCL AX                 // the cells in a row
	BROADCAST_AX(X9, Y9)
	MOVL $0x0c080400, AX    // picks the first byte of each four
	BROADCAST_AX(X10, Y10)
	XORL AX, AX             // positions done
	JMP  test

loop:
	VMOVDQU      (R8)(AX*4), Y0
	VMOVDQU      (R9)(AX*4), Y1
	VPSUBD       Y4, Y0, Y0
	VPSUBD       Y5, Y1, Y1
	VPSRLVD      Y6, Y0, Y0
	VPSRLVD      Y6, Y1, Y1
	VPMINUD      Y8, Y0, Y0
	VPMINUD      Y7, Y1, Y1
	VPMULLD      Y9, Y1, Y1
	VPADDD       Y0, Y1, Y0
	VPCMPEQD     Y2, Y2, Y2
	VPXOR        Y3, Y3, Y3
	VPGATHERDD   Y2, (SI)(Y0*1), Y3
	VPSHUFB      Y10, Y3, Y3
	VEXTRACTI128 $1, Y3, X2
	VPUNPCKLDQ   X2, X3, X3
	VMOVQ        X3, (DI)(AX*1)
	ADDQ         $8, AX

test:
	CMPQ AX, CX
	JLT  loop
	VZEROUPPER
	RET
