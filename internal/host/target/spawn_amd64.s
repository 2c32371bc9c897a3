#include "go_asm.h"
#include "textflag.h"

#define SYS_clone 56
#define SYS_exit_group 231

// func vforkAndRun(steps *step) int
TEXT ·vforkAndRun(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ	steps+0(FP), R12
	MOVQ	$const_vforkFlags, DI
	XORL	SI, SI
	MOVL	$SYS_clone, AX
	SYSCALL
	TESTQ	AX, AX
	JZ	child
	MOVQ	AX, ret+8(FP)
	RET

child:
	MOVQ	step_number(R12), AX
	MOVQ	step_args+0(R12), DI
	MOVQ	step_args+8(R12), SI
	MOVQ	step_args+16(R12), DX
	MOVQ	step_args+24(R12), R10
	SYSCALL
	MOVQ	AX, step_result(R12)
	ADDQ	$step__size, R12
	TESTQ	AX, AX
	JZ	child
	MOVL	$127, DI
	MOVL	$SYS_exit_group, AX
	SYSCALL
	UD2
