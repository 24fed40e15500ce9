//! Commands that do what another does, from `data/twins.txt`.

/// Each pattern, with the command that it means and the two commands of its example.
pub fn twins() -> impl Iterator<Item = [&'static str; 4]> {
    let lines = include_str!("../../data/twins.txt").lines().filter(|line| !line.starts_with('#'));
    lines.filter_map(|line| Vec::from_iter(line.split(" => ")).try_into().ok())
}
