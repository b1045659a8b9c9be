//! The built-in processors, in a folder for each family. They use only the engine's public processor API.

mod attributes;
mod command;
mod common;
mod control;
mod enforce_order;
mod files;
mod http;
mod logging;
mod packing;
mod text;

use std::sync::Arc;

pub use common::parsed::{FromText, Parsed};
use headrace_engine::Native;
pub use headrace_lines as lines;
pub use packing::{binning, flowfile_stream};
pub use text::Fragments;
pub use text::{FunctionRouter, LineFunction};

/// Every built-in type. It serves as a [`Catalog`](headrace_engine::Catalog).
pub fn catalog() -> Vec<Arc<Native>> {
    let types = [
        attributes::AttributesToJson::native(),
        attributes::CryptographicHashContent::native(),
        attributes::RouteOnAttribute::native(),
        attributes::UpdateAttribute::native(),
        command::ExecuteStreamCommand::native(),
        control::ControlRate::native(),
        control::DuplicateFlowFile::native(),
        control::GenerateFlowFile::native(),
        control::RetryFlowFile::native(),
        enforce_order::EnforceOrder::native(),
        files::FetchFile::native(),
        files::GetFile::native(),
        files::ListFile::native(),
        files::PutFile::native(),
        files::TailFile::native(),
        http::InvokeHttp::native(),
        logging::LogAttribute::native(),
        logging::LogMessage::native(),
        packing::CompressContent::native(),
        packing::MergeContent::native(),
        packing::UnpackContent::native(),
        text::EvaluateJsonPath::native(),
        text::ExtractText::native(),
        text::ReplaceText::native(),
        text::RouteLines::native(),
        text::RouteOnContent::native(),
        text::RouteText::native(),
        text::SplitJson::native(),
        text::SplitText::native(),
    ];
    types.into_iter().map(Arc::new).collect()
}
