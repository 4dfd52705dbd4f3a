fn main() {
    let templates: Vec<_> = (1..).map_while(tpchgen::q_and_a::queries::query).collect();
    print!("{}", templates.join("\0"));
}
