fn nothing() {}

fn negate(n: i32) -> i32 {
    -n
}

fn half(x: f64) -> f64 {
    x / 2.0
}

fn main() {
    nothing();
    negate(5);
    half(3.0);
}
