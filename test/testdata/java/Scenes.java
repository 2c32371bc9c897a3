import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.*;

/** Scenarios for the tests of Java stacks. All but one end when their standard input does. */
public class Scenes {
    public static void main(String[] args) throws Throwable {
        switch (args[0]) {
            case "calls" -> calls();
            case "locks" -> locks();
            case "spin" -> spin();
            case "unload" -> unload();
            default -> throw new IllegalArgumentException(args[0]);
        }
        await();
    }

    static boolean await() throws IOException { return System.in.read() >= 0; }

    /** Makes a syscall whose path is the JVM's own account of the stack. */
    public static void mark(String tag) {
        StringBuilder path = new StringBuilder("/dev/null/").append(tag);
        for (StackTraceElement e : new Throwable().getStackTrace()) {
            path.append('/').append(e.getClassName()).append('.').append(e.getMethodName()).append(':').append(e.getLineNumber());
        }
        new File(path.toString()).exists();
    }

    static int inner(int n, String tag) {
        if (n % 1000 == 0) report(tag);
        return n + 1;
    }

    static int middle(int n, String tag) { return inner(n, tag) * 3; }

    static int outer(int n, String tag) {
        int sum = middle(n, tag);
        return sum ^ n;
    }

    static void report(String tag) {
        if (tag != null) mark(tag);
    }

    /** Goes through the same methods while they are interpreted, and as each compiler has left them. */
    static void calls() throws IOException {
        for (int n = 0; n <= 40_000; n++) {
            String tag = n == 0 ? "cold" : n == 40_000 ? "hot" : n % 4000 == 0 ? "warm" : null;
            outer(n, tag);
            if (tag != null) await();
        }
    }

    static final class Left {}

    static final class Right {}

    interface Body { void run() throws Exception; }

    static Thread start(String name, Body body) {
        Thread t = new Thread(() -> {
            try {
                body.run();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }, name);
        t.setDaemon(true);
        t.start();
        return t;
    }

    static void nest(Object first, Object second, CountDownLatch both) {
        synchronized (first) {
            for (both.countDown(); both.getCount() > 0; ) Thread.yield();
            synchronized (second) {
                System.out.println("unreachable");
            }
        }
    }

    static void nestLocks(Lock first, Lock second, CountDownLatch both) {
        first.lock();
        for (both.countDown(); both.getCount() > 0; ) Thread.yield();
        second.lock();
    }

    static void awaitState(Thread t, Thread.State state) {
        while (t.getState() != state) Thread.yield();
    }

    /** Makes a deadlock of monitors and one of ReentrantLocks, beside threads that only wait. */
    static void locks() throws InterruptedException {
        Object left = new Left(), right = new Right(), bell = new Object();
        Lock a = new ReentrantLock(), b = new ReentrantLock();
        CountDownLatch monitors = new CountDownLatch(2), locks = new CountDownLatch(2);
        Thread one = start("left-right", () -> nest(left, right, monitors));
        Thread two = start("right-left", () -> nest(right, left, monitors));
        Thread three = start("a-b", () -> nestLocks(a, b, locks));
        Thread four = start("b-a", () -> nestLocks(b, a, locks));
        awaitState(one, Thread.State.BLOCKED);
        awaitState(two, Thread.State.BLOCKED);
        awaitState(three, Thread.State.WAITING);
        awaitState(four, Thread.State.WAITING);
        awaitState(start("queued", () -> nest(left, right, monitors)), Thread.State.BLOCKED);
        awaitState(start("listener", () -> {
            synchronized (bell) {
                bell.wait();
            }
        }), Thread.State.WAITING);
        System.out.println("ready");
        // A read would lead stuck to the test, and from there to the JVMs of other tests.
        Thread.sleep(600_000);
    }

    static volatile long sink;

    static long fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

    static void spin() {
        start("spinner", () -> {
            for (int i = 0; ; i++) {
                sink = fibonacci(18);
                if (i == 100) System.out.println("ready");
            }
        });
    }

    public static class Plugin000 implements Runnable {
        public void run() { mark("plugin"); }
    }

    /** Loads, runs and unloads classes that differ only in name, so that each takes the place of the last. */
    static void unload() throws Exception {
        byte[] bytes = Scenes.class.getResourceAsStream("Scenes$Plugin000.class").readAllBytes();
        String template = new String(bytes, StandardCharsets.ISO_8859_1);
        System.out.println("ready");
        for (int n = 100; await(); System.out.println("ran " + n++)) {
            System.gc();
            runOnce(template.replace("Plugin000", "Plugin" + n).getBytes(StandardCharsets.ISO_8859_1));
        }
    }

    static void runOnce(byte[] code) throws Exception {
        Class<?> plugin = new ClassLoader() {
            Class<?> define() { return defineClass(null, code, 0, code.length); }
        }.define();
        ((Runnable) plugin.getConstructor().newInstance()).run();
    }
}
