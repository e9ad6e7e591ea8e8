fn main() {
    avior_build::build();
}
