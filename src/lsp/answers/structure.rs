//! Navigation, symbols, folding and colours.

use tower_lsp_server::ls_types::*;

use crate::db::SourceFile;
use crate::ide::highlight::highlight;
use crate::ide::navigation::{self, Symbol};
use crate::ide::outline::{self, Category};
use crate::lsp::capabilities::COLOURS;
use crate::lsp::positions::Positions;
use crate::lsp::workspace::Workspace;

const MAX_WORKSPACE_SYMBOLS: usize = 1000;

impl Workspace {
    fn symbol_at(&self, at: &TextDocumentPositionParams) -> Option<Symbol<'_>> {
        let (document, offset) = self.cursor(at)?;
        Symbol::at(&self.db, document.file(), offset)
    }

    pub fn definition(&self, at: &TextDocumentPositionParams) -> Option<GotoDefinitionResponse> {
        let (document, offset) = self.cursor(at)?;
        self.location(&navigation::definition(&self.db, document.file(), offset)?).map(Into::into)
    }

    pub fn references(&self, params: &ReferenceParams) -> Option<Vec<Location>> {
        let symbol = self.symbol_at(&params.text_document_position)?;
        let sites = symbol.occurrences(&self.all_files()).into_iter();
        let sites =
            sites.filter(|&site| params.context.include_declaration || site != symbol.defined);
        sites.map(|site| self.location(&site.locate(&self.db))).collect()
    }

    pub fn highlights(&self, at: &TextDocumentPositionParams) -> Option<Vec<DocumentHighlight>> {
        let symbol = self.symbol_at(at)?;
        let file = symbol.here.item.file;
        let ranges = symbol.occurrences(&[file]).into_iter();
        let ranges = ranges.map(|site| self.positions(file).range(&site.locate(&self.db).span));
        Some(ranges.map(|range| DocumentHighlight { range, kind: None }).collect())
    }

    pub fn renamable(&self, at: &TextDocumentPositionParams) -> Option<PrepareRenameResponse> {
        let here = self.location(&self.symbol_at(at)?.here.locate(&self.db))?;
        Some(PrepareRenameResponse::Range(here.range))
    }

    pub fn rename(&self, params: &RenameParams) -> Option<Result<WorkspaceEdit, String>> {
        let name = params.new_name.trim();
        let sites = self.symbol_at(&params.text_document_position)?.rename(&self.all_files(), name);
        Some(sites.map(|sites| {
            self.workspace_edit(sites.iter().map(|site| (site.locate(&self.db), name)))
        }))
    }

    pub fn document_symbols(&self, uri: &Uri) -> Option<DocumentSymbolResponse> {
        let file = self.document(uri)?.file();
        Some(match self.abilities.nests_symbols {
            true => nested(outline::symbols(&self.db, file), self.positions(file)).into(),
            false => self.flat_symbols(file).into(),
        })
    }

    pub fn workspace_symbols(&self, query: &str) -> WorkspaceSymbolResponse {
        let query = query.to_lowercase();
        let matches = |name: &str| {
            let mut letters = name.chars().flat_map(char::to_lowercase);
            query.chars().all(|wanted| letters.any(|letter| letter == wanted))
        };
        let found = self.all_files().into_iter().flat_map(|file| self.flat_symbols(file));
        let found = found.filter(|symbol| matches(&symbol.name));
        WorkspaceSymbolResponse::Flat(found.take(MAX_WORKSPACE_SYMBOLS).collect())
    }

    fn flat_symbols(&self, file: SourceFile) -> Vec<SymbolInformation> {
        let Some(uri) = self.uri_of(file) else { return Vec::new() };
        #[expect(deprecated, reason = "the struct cannot be built without naming the field")]
        let flat = |symbol: &outline::Symbol, container: Option<&String>| SymbolInformation {
            name: symbol.name.clone(),
            kind: kind(symbol.category),
            tags: None,
            deprecated: None,
            location: Location::new(uri.clone(), self.positions(file).range(&symbol.name_span)),
            container_name: container.cloned(),
        };
        let items = outline::symbols(&self.db, file);
        let all = items.iter().flat_map(|item| {
            let layers = item.children.iter().map(|layer| flat(layer, Some(&item.name)));
            std::iter::once(flat(item, None)).chain(layers)
        });
        all.collect()
    }

    pub fn folding_ranges(&self, uri: &Uri) -> Option<Vec<FoldingRange>> {
        let positions = self.positions(self.document(uri)?.file());
        let ranges = outline::folds(positions.text).into_iter().map(|fold| FoldingRange {
            start_line: positions.position(fold.span.start).line,
            end_line: positions.position(fold.span.end).line,
            kind: fold.is_comment.then_some(FoldingRangeKind::Comment),
            ..Default::default()
        });
        Some(ranges.collect())
    }

    pub fn semantic_tokens(&self, uri: &Uri) -> Option<SemanticTokensResult> {
        let file = self.document(uri)?.file();
        let positions = self.positions(file);
        let mut last = Position::default();
        let tokens = highlight(&self.db, file).into_iter().filter_map(|(span, colour)| {
            let start = positions.position(span.start);
            let before = std::mem::replace(&mut last, start);
            Some(SemanticToken {
                delta_line: start.line - before.line,
                delta_start: start.character
                    - if start.line == before.line { before.character } else { 0 },
                length: positions.encoding.measure(&positions.text[span]),
                token_type: COLOURS.iter().position(|known| known.0 == colour)? as u32,
                token_modifiers_bitset: 0,
            })
        });
        Some(SemanticTokens { result_id: None, data: tokens.collect() }.into())
    }
}

fn kind(category: Category) -> SymbolKind {
    match category {
        Category::Model => SymbolKind::CLASS,
        Category::Function => SymbolKind::FUNCTION,
        Category::Constant => SymbolKind::CONSTANT,
        Category::Weights => SymbolKind::NAMESPACE,
        Category::Layer => SymbolKind::VARIABLE,
    }
}

fn nested(symbols: Vec<outline::Symbol>, positions: Positions<'_>) -> Vec<DocumentSymbol> {
    #[expect(deprecated, reason = "the struct cannot be built without naming the field")]
    let symbols = symbols.into_iter().map(|symbol| DocumentSymbol {
        name: symbol.name,
        detail: None,
        kind: kind(symbol.category),
        tags: None,
        deprecated: None,
        range: positions.range(&symbol.span),
        selection_range: positions.range(&symbol.name_span),
        children: Some(nested(symbol.children, positions)),
    });
    symbols.collect()
}
