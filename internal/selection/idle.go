package selection

// NotIdle is the expression for decode.Select that --no-idle adds. It takes away
// the calls whose only job is to wait, or to wake a waiter; those that wait for
// data to move, such as read and accept, stay.
const NotIdle = "!futex,futex_time64,futex_wait,futex_waitv,futex_wake,futex_requeue," +
	"epoll_wait,epoll_pwait,epoll_pwait2,poll,ppoll,ppoll_time64,select,_newselect,pselect6,pselect6_time64," +
	"io_getevents,io_pgetevents,io_pgetevents_time64," +
	"nanosleep,clock_nanosleep,clock_nanosleep_time64,sched_yield,restart_syscall," +
	"pause,sigsuspend,rt_sigsuspend,rt_sigtimedwait,rt_sigtimedwait_time64,wait4,waitid,waitpid"
