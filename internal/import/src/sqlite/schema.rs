//! A table's columns, which the file gives only as the text of its `CREATE TABLE`.

pub(super) struct Table {
    pub(super) name: String,
    /// The number of its tree's first page.
    pub(super) root: u64,
    /// In the order in which they are stored.
    pub(super) columns: Vec<String>,
    /// The `INTEGER PRIMARY KEY`, whose value is the row's key and is not in its record.
    pub(super) key: Option<usize>,
    /// What keeps its rows from being read, as the rest of a sentence about it.
    pub(super) obstacle: Option<&'static str>,
}

impl Table {
    pub(super) fn new(name: &str, root: u64, sql: &str) -> Self {
        let (mut columns, mut key) = (Vec::new(), None);
        let mut integers = Vec::new();
        for words in definitions(sql) {
            let find = |wanted: &str| words.iter().position(|word| word.eq_ignore_ascii_case(wanted));
            if ["CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN"]
                .iter()
                .any(|word| find(word) == Some(0))
            {
                if let Some([_, _, "(", column, ")", ..]) = find("PRIMARY").map(|at| &words[at..]) {
                    let is_named = |name: &String| name.eq_ignore_ascii_case(unquoted(column));
                    key = columns.iter().position(is_named).filter(|index| integers.contains(index));
                }
            } else if let Some(name) =
                words.first().filter(|_| find("AS").is_none() || find("STORED").is_some())
            {
                if find("INTEGER") == Some(1) {
                    integers.push(columns.len());
                    key = key.or(find("PRIMARY").filter(|_| find("DESC").is_none()).map(|_| columns.len()));
                }
                columns.push(unquoted(name).to_owned());
            }
        }
        Self { name: name.to_owned(), root, columns, key, obstacle: obstacle(root, sql) }
    }

    pub(super) fn has(&self, column: &str) -> bool {
        self.columns.iter().any(|name| name.eq_ignore_ascii_case(column))
    }
}

/// Only a plain table has a tree of rows by number. The others have none, or one that is laid out as an index.
fn obstacle(root: u64, mut sql: &str) -> Option<&'static str> {
    let words: Vec<_> = std::iter::from_fn(|| next_word(&mut sql)).collect();
    let mut options = words.iter().rev().take_while(|word| **word != ")");
    if root == 0 {
        Some("is a view or a virtual table")
    } else {
        options.any(|word| word.eq_ignore_ascii_case("ROWID")).then_some("is a table WITHOUT ROWID")
    }
}

/// The words of each column or constraint between the outer parentheses.
fn definitions(mut sql: &str) -> Vec<Vec<&str>> {
    let (mut all, mut depth) = (Vec::new(), 0);
    while let Some(word) = next_word(&mut sql) {
        match (word, depth) {
            ("(", 0) | (",", 1) => all.push(Vec::new()),
            (")", 1) => break,
            _ => all.last_mut().into_iter().for_each(|words| words.push(word)),
        }
        depth += i64::from(word == "(") - i64::from(word == ")");
    }
    all
}

/// Takes a name, a quoted text or one sign from the front of `sql`, passing over comments.
fn next_word<'a>(sql: &mut &'a str) -> Option<&'a str> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    loop {
        let text = sql.trim_start();
        let first = text.chars().next()?;
        let through = |end: &str| text[1..].find(end).map_or(text.len(), |at| 1 + at + end.len());
        let (length, is_comment) = match first {
            '-' if text.starts_with("--") => (through("\n"), true),
            '/' if text.starts_with("/*") => (through("*/"), true),
            '"' | '\'' | '`' => (through(&text[..1]), false),
            '[' => (through("]"), false),
            _ if is_name(first) => (text.find(|c| !is_name(c)).unwrap_or(text.len()), false),
            _ => (first.len_utf8(), false),
        };
        *sql = &text[length..];
        if !is_comment {
            return Some(&text[..length]);
        }
    }
}

fn unquoted(word: &str) -> &str {
    word.trim_matches(['"', '\'', '`', '[', ']'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_and_keys_are_found_in_any_spelling() {
        let sql = "CREATE TABLE \"a(b\" ( -- Notes, with (brackets and a ' quote
            \"end\" DECIMAL(10, 2) DEFAULT ',', /* ) */ [id] integer NOT NULL PRIMARY KEY,
            twice AS (id * 2), `λ`, FOREIGN KEY (id) REFERENCES other (id))";
        let table = Table::new("", 2, sql);
        assert_eq!((table.columns, table.key), (["end", "id", "λ"].map(String::from).to_vec(), Some(1)));

        let key = |sql| Table::new("", 2, sql).key;
        assert_eq!(key("CREATE TABLE t (a TEXT, b INTEGER, CONSTRAINT c PRIMARY KEY (B))"), Some(1));
        assert_eq!(key("CREATE TABLE t (a INTEGER, b INTEGER, PRIMARY KEY (a, b))"), None);
        assert_eq!(key("CREATE TABLE t (a INT PRIMARY KEY)"), None);
    }
}
