#include "go_asm.h"
#include "textflag.h"

#define SYS_clone 220
#define SYS_exit_group 94

// func vforkAndRun(steps *step) int
TEXT ·vforkAndRun(SB), NOSPLIT|NOFRAME, $0-16
	MOVD	steps+0(FP), R9
	MOVD	$const_vforkFlags, R0
	MOVD	ZR, R1
	MOVD	$SYS_clone, R8
	SVC
	CBZ	R0, child
	MOVD	R0, ret+8(FP)
	RET

child:
	MOVD	step_number(R9), R8
	LDP	step_args+0(R9), (R0, R1)
	LDP	step_args+16(R9), (R2, R3)
	SVC
	MOVD	R0, step_result(R9)
	ADD	$step__size, R9
	CBZ	R0, child
	MOVD	$127, R0
	MOVD	$SYS_exit_group, R8
	SVC
	UNDEF
