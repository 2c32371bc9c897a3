struct Cart;

impl Cart {
    fn add(&self, item: &str) {
        std::env::set_current_dir(item).unwrap_err();
    }
}

fn main() {
    Cart.add("cart");
}
