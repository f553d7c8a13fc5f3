//! The tabs: which one is shown, and the pages that lie open over each.

use super::keys::{Action, Binding, bind};
use super::view::{View, ViewSpec};

/// How many pages may lie open on a tab. Beyond that the oldest is forgotten.
const MAX_OPEN_PAGES: usize = 32;

/// A view, with the filter that the operator has typed for it.
pub struct Page {
    pub view: Box<dyn View>,
    pub filter: String,
    pub filter_error: Option<String>,
}

impl Page {
    fn new(view: Box<dyn View>) -> Self {
        Self { view, filter: String::new(), filter_error: None }
    }

    pub fn set_filter(&mut self, text: String) {
        self.filter_error = self.view.set_filter(&text).err();
        self.filter = text;
    }

    pub fn clear_filter(&mut self) {
        self.set_filter(String::new());
    }
}

struct Tab {
    own_page: Page,
    /// The last is on top.
    open_pages: Vec<Page>,
}

pub struct Tabs {
    /// In the order of `tabs`: group by group.
    specs: Vec<&'static ViewSpec>,
    tabs: Vec<Tab>,
    current: usize,
}

impl Tabs {
    pub fn new(views: &'static [ViewSpec]) -> Self {
        let mut specs: Vec<_> = views.iter().collect();
        specs.sort_by_key(|spec| spec.group);
        let create = |spec: &&ViewSpec| Tab { own_page: Page::new((spec.create)()), open_pages: Vec::new() };
        let tabs = specs.iter().map(create).collect();
        Self { specs, tabs, current: 0 }
    }

    pub fn specs(&self) -> &[&'static ViewSpec] {
        &self.specs
    }

    pub fn current(&self) -> usize {
        self.current
    }

    /// A row of the table of actions for each tab.
    pub fn bindings(&self) -> impl Iterator<Item = Binding<Action>> {
        let binding = |(index, &spec): (usize, &&'static ViewSpec)| {
            bind(Action::Show(index), std::slice::from_ref(&spec.key), spec.title, spec.about)
        };
        self.specs.iter().enumerate().map(binding)
    }

    /// Also closes what was opened over the tab, so that its key always leads to the same place.
    pub fn show(&mut self, index: usize) {
        self.current = index;
        self.tabs[index].open_pages.clear();
    }

    pub fn show_by_key(&mut self, key: &str) {
        if let Some(index) = self.specs.iter().position(|spec| spec.key == key) {
            self.show(index);
        }
    }

    pub fn show_next(&mut self) {
        self.current = (self.current + 1) % self.tabs.len();
    }

    pub fn show_previous(&mut self) {
        self.current = (self.current + self.tabs.len() - 1) % self.tabs.len();
    }

    /// The page on screen.
    pub fn page(&self) -> &Page {
        let tab = &self.tabs[self.current];
        tab.open_pages.last().unwrap_or(&tab.own_page)
    }

    pub fn page_mut(&mut self) -> &mut Page {
        let tab = &mut self.tabs[self.current];
        tab.open_pages.last_mut().unwrap_or(&mut tab.own_page)
    }

    pub fn has_open_page(&self) -> bool {
        !self.tabs[self.current].open_pages.is_empty()
    }

    pub fn open_page(&mut self, view: Box<dyn View>) {
        let pages = &mut self.tabs[self.current].open_pages;
        if pages.len() >= MAX_OPEN_PAGES {
            pages.remove(0);
        }
        pages.push(Page::new(view));
    }

    pub fn close_page(&mut self) {
        self.tabs[self.current].open_pages.pop();
    }
}
